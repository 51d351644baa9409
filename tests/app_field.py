"""A user's hands on the field page."""

from urllib.parse import urlencode

from playwright.sync_api import expect

_MAP = "getElement(document.querySelector('.viewer').id.replace(/\\D/g, '')).map"


class FieldPage:
    def __init__(self, page, server):
        self.page, self._server = page, server

    def open(self, mosaic, step="Map"):
        self.page.goto(f"{self._server.url}/field?{urlencode({'mosaic': mosaic, 'step': step})}")
        self.wait_for_tiles()

    def wait_for_tiles(self):
        self.page.wait_for_function(
            "() => window.did_handshake && document.querySelector('.leaflet-tile')"
            " && !document.querySelector('.waiting, .leaflet-tile:not(.leaflet-tile-loaded)')"
        )

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def step(self, name):
        self.page.get_by_role("tab", name=name).click()

    def choose(self, label, option):
        self.page.get_by_label(label, exact=True).click()
        self.page.get_by_role("option", name=option, exact=True).click()
        expect(self.page.get_by_role("listbox")).to_be_hidden()

    def sees(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()

    def download(self, text):
        with self.page.expect_download() as saved:
            self.page.get_by_text(text, exact=True).click()
        return saved.value.path()

    def look_at(self, col, row, zoom):
        self.page.evaluate(f"() => void {_MAP}.setView([{row}, {col}], {zoom}, {{animate: false}})")

    def on_screen(self, col, row):
        box = self.page.locator(".viewer").bounding_box()
        point = self.page.evaluate(f"() => {_MAP}.latLngToContainerPoint([{row}, {col}])")
        return box["x"] + point["x"], box["y"] + point["y"]

    def click(self, *points):
        for point in points:
            self.page.mouse.click(*self.on_screen(*point))

    def take_pen(self, name):
        pen = self.page.locator(".pen", has_text=name)
        pen.get_by_text(name, exact=True).click()
        expect(pen).to_contain_class("chosen")

    def drag(self, points):
        first, *others = (self.on_screen(*point) for point in points)
        self.page.mouse.move(*first)
        self.page.mouse.down()
        for point in others:
            self.page.mouse.move(*point)
        self.page.mouse.up()

    def has_outlines(self, name, count):
        expect(self.page.locator(".pen", has_text=name).get_by_text(f"{count} outline")).to_be_visible()
