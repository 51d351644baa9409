"""The leaf pages as a user handles them, for tests and benchmarks."""

import csv
import io
from pathlib import Path

from playwright.sync_api import expect


class LeafTab:
    def __init__(self, page):
        self.page, self.rows = page, page.locator(".leaf-table .q-virtual-scroll__content tr")
        self.outlines, self.cards = page.locator("path.leaf"), page.locator("a.photo-card")

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def tool(self, name):
        self.press(name)
        expect(self.page.get_by_role("button", name=name, pressed=True, exact=True)).to_be_visible()
        self.settle()

    def settle(self):
        expect(self.page.locator(".canvas:not(.busy)")).to_be_visible()

    def choose(self, label, option):
        self.page.get_by_label(label, exact=True).click()
        self.page.get_by_role("option", name=option).click()

    def at(self, point):
        to_screen = "(svg, [x, y]) => new DOMPoint(x, y).matrixTransform(svg.getScreenCTM()).toJSON()"
        place = self.page.locator(".canvas > svg").evaluate(to_screen, list(point))
        return place["x"], place["y"]

    def click(self, *points):
        for point in points:
            self.page.mouse.click(*self.at(point))

    def drag(self, start, end):
        self.page.mouse.move(*self.at(start))
        self.page.mouse.down()
        self.page.mouse.move(*self.at(end), steps=3)
        self.page.mouse.up()

    def areas(self, count):
        expect(self.rows).to_have_count(count)
        self.settle()
        return [
            float(cell.replace(",", "")) for cell in self.rows.locator("td:nth-child(2)").all_inner_texts()
        ]

    def sees(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()

    def table(self):
        with self.page.expect_download() as download:
            self.press("Download CSV")
        return list(csv.DictReader(io.StringIO(Path(download.value.path()).read_text("utf-8"))))
