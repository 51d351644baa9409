"""An album's photos with their outlines, a sheet of them at a time."""

import math

from nicegui import ui

from agriseg.app.downloads import address
from agriseg.app.leaf.desk import Desk, concerns, has_any_scale
from agriseg.app.leaf.start import counted
from agriseg.leaf.corrections.album import Album, Entry

PER_SHEET = 24


class Gallery:
    def __init__(self, desk: Desk, album: Album, sheet: int) -> None:
        self._desk, self._album, self._sheet = desk, album, sheet
        self._entries: list[Entry] = []
        self._is_scaled = False
        with ui.row().classes("spread gallery-head") as self._head:
            self._summary = ui.label().classes("muted")
            self._filter = ui.input(placeholder="Find a photo", on_change=lambda: self._turn_to(1))
            self._filter.props("debounce=200 bg-color=white")
        self._cards = ui.element("div").classes("gallery")
        self._sheets = ui.pagination(1, 1, direction_links=True, on_change=lambda e: self._turn_to(e.value))
        self._sheets.props("max-pages=7 boundary-numbers").classes("self-center")
        self.show([])

    def show(self, entries: list[Entry]) -> None:
        self._entries = entries
        self._is_scaled = has_any_scale(entries)
        flagged = sum(bool(entry.failure or concerns(entry, self._is_scaled)) for entry in entries)
        first = f"{counted(flagged, 'flagged photo')} first. " if flagged else ""
        self._summary.text = f"{first}Click a photo to look closer, or to correct it."
        self._head.visible, self._filter.visible = bool(entries), len(entries) > PER_SHEET
        self._draw()

    def _turn_to(self, sheet: int | None) -> None:
        if sheet and self._entries:
            self._sheet = sheet
            ui.navigate.history.replace(self._desk.address(self._album, sheet=sheet))
            self._draw()
            ui.run_javascript("document.querySelector('.stage').scrollTo(0, 0)")

    def _draw(self) -> None:
        wanted = (self._filter.value or "").casefold()
        entries = [entry for entry in self._entries if wanted in entry.name.casefold()]
        self._sheets.max = last = max(1, math.ceil(len(entries) / PER_SHEET))
        sheet = min(max(self._sheet, 1), last)
        self._sheets.value, self._sheets.visible = sheet, last > 1
        with self._cards.clear():
            for entry in entries[(sheet - 1) * PER_SHEET : sheet * PER_SHEET]:
                self._card(entry)
            if wanted and not entries:
                ui.label("No photo has this in its name.").classes("muted")

    def _card(self, entry: Entry) -> None:
        photo, workspace = entry.figures, self._desk.workspace
        if photo is None:
            with ui.element("div").classes("photo-card failed"):
                ui.icon("broken_image", size="40px")
                ui.label(workspace.shorten(entry.failure))
            return
        with ui.link(target=self._desk.address(self._album, "/photo", name=entry.name)).classes("photo-card"):
            source = address(workspace, self._album.output / photo.preview)
            ui.element("img").props.update(src=f"{source}?{entry.made_from}{entry.labels_stamp}", alt="")
            ui.label(entry.name).classes("one-line font-medium")
            with ui.row().classes("items-center gap-1"):
                area = f" · {photo.projected_area_cm2:,.1f} cm²" if photo.projected_area_cm2 else ""
                ui.label(counted(photo.leaf_count, "leaf", "leaves") + area).classes("muted grow")
                for concern in concerns(entry, self._is_scaled):
                    ui.label(concern).classes("tag flagged")
                if entry.is_corrected:
                    ui.label("checked" if entry.is_checked else "corrected").classes("tag")
