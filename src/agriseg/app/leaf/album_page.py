"""A folder of photos: its figures, options and teaching beside the gallery or the growth plots."""

import asyncio
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from nicegui import ui
from nicegui.events import ValueChangeEventArguments

from agriseg.app import jobs
from agriseg.app.downloads import address
from agriseg.app.frame import explained, fact, notice, workbench
from agriseg.app.job_view import JobView
from agriseg.app.leaf.desk import Desk, job_key, models_folder
from agriseg.app.leaf.gallery import Gallery
from agriseg.app.leaf.growth import GrowthPanel
from agriseg.app.leaf.options import OptionsForm
from agriseg.app.leaf.start import begin, choose_folder, counted, show_start
from agriseg.app.leaf.tasks import teach
from agriseg.app.train_panel import TrainPanel, next_model
from agriseg.app.uploads import drop_zone
from agriseg.errors import InputError
from agriseg.imagery.photo import PHOTO_SUFFIXES
from agriseg.leaf.corrections.album import Album, Contents, Entry
from agriseg.leaf.corrections.lessons import FEWEST_TO_HOLD_OUT, require_checked
from agriseg.leaf.results import LEAVES_CSV, PHOTOS_CSV

MOST_UNASKED = 50
"""More photos than this wait until the user has chosen a scale."""


async def show_album(desk: Desk, folder: str | None, sheet: int) -> None:
    begin(desk)
    if folder is None:
        return show_start(desk)
    try:
        album = await asyncio.to_thread(desk.album, folder)
        contents = await asyncio.to_thread(desk.contents, album)
    except (InputError, OSError) as error:
        return show_start(desk, error)
    last = jobs.latest.get(job_key("measure", album))
    is_due = bool(contents.waiting or contents.behind) and len(contents.waiting) <= MOST_UNASKED
    if is_due and (last is None or last.state == "done"):
        desk.start_measuring(album, album.settings())
    elif contents.entries:
        desk.write_tables_soon(album)
    return _AlbumPage(desk, album, sheet).show(contents)


class _AlbumPage:
    def __init__(self, desk: Desk, album: Album, sheet: int) -> None:
        self._desk, self._workspace, self._album = desk, desk.workspace, album
        self._entries: list[Entry] = []
        self._refreshing = asyncio.Lock()
        sidebar, stage = workbench()
        with sidebar:
            self._add_summary()
            self._add_options()
            with ui.column().classes("stack") as self._teaching_box:
                self._add_teaching()
        with stage.classes("album"):
            self._add_stage(sheet)

    def _add_summary(self) -> None:
        with ui.row().classes("spread"):
            ui.label(self._album.folder.name).classes("heading one-line")
            other = ui.button("Open another", on_click=lambda: choose_folder(self._desk))
            other.props("flat dense no-wrap")
        self._facts = ui.element("div").classes("facts")
        self._scale_note = notice("")
        with ui.row().classes("spread") as self._download_box:
            leaves = ui.button("Download CSV", icon="download", on_click=partial(self._download, LEAVES_CSV))
            photos = ui.button("Totals per photo", on_click=partial(self._download, PHOTOS_CSV))
        self._downloads = leaves.classes("grow"), photos.props("flat dense")

    def _add_options(self) -> None:
        ui.separator()
        self._options = OptionsForm(self._workspace, self._album.settings())
        self._measure_button = ui.button(icon="straighten", on_click=self._measure)

    def _add_teaching(self) -> None:
        ui.separator()
        ui.label("Teach it your plants").classes("heading")
        self._lessons = ui.label().classes("muted")
        TrainPanel(self._workspace, job_key("teach", self._album), self._teaching, self._offer)
        self._offered = ui.column().classes("stack")

    def _add_stage(self, sheet: int) -> None:
        with ui.tabs().props("no-caps dense align=left active-color=primary") as tabs:
            photos, growth = ui.tab("Photos"), ui.tab("Growth")
        with ui.column().classes("stack album-status"):
            self._waiting = ui.label().classes("muted")
            key = job_key("measure", self._album)
            self._job = JobView(
                self._workspace,
                key,
                lambda _: self._refresh(),
                self._measure_button,
                on_stopped=self._refresh,
            )
        with ui.tab_panels(tabs, value=photos, animated=False, on_change=self._show_growth):
            with ui.tab_panel(photos).classes("stack"):
                self._gallery = Gallery(self._desk, self._album, sheet)
                drop_zone(self._workspace, "Add photos", self._album.folder, PHOTO_SUFFIXES, self._add_photos)
            with ui.tab_panel(growth).classes("stack"):
                self._growth = GrowthPanel(self._desk, self._album)

    def show(self, contents: Contents) -> None:
        self._entries = entries = contents.entries
        self._gallery.show(entries)
        self._show_facts()
        self._show_lessons()
        waiting = len(contents.waiting) + len(contents.behind)
        is_running = jobs.is_running(job_key("measure", self._album))
        advice = "" if is_running else " Choose a scale, and press Measure."
        self._waiting.text = f"{counted(waiting, 'photo')} still to measure.{advice}" if waiting else ""
        self._measure_button.text = f"Measure {counted(waiting, 'photo')}" if waiting else "Measure again"
        self._measure_button.props.set_bool("outline", not waiting)
        self._download_box.visible = self._teaching_box.visible = bool(entries)
        for button in self._downloads:
            button.enabled = not waiting

    def _show_facts(self) -> None:
        photos = [entry.figures for entry in self._entries if entry.figures]
        leaves = [leaf for photo in photos for leaf in photo.leaves]
        whole_cm2 = [leaf.area_cm2 for leaf in leaves if leaf.is_whole and leaf.area_cm2]
        with self._facts.clear():
            if photos:
                fact(f"{len(photos):,}", "photo" if len(photos) == 1 else "photos")
                fact(f"{len(leaves):,}", "leaf" if len(leaves) == 1 else "leaves")
            if whole_cm2:
                fact(f"{median(whole_cm2):,.1f} cm²", "median leaf")
        reasons = Counter(photo.no_scale_reason for photo in photos if photo.no_scale_reason)
        self._scale_note.text = ""
        if reasons:
            self._scale_note.text = (
                f"No cm² for {counted(reasons.total(), 'photo')}: {reasons.most_common(1)[0][0]}. "
                "Choose the scale below, or open a photo and click two points on a ruler."
            )

    def _show_lessons(self) -> None:
        checked = sum(entry.is_checked for entry in self._entries)
        partly = sum(entry.is_corrected for entry in self._entries) - checked
        so_far = counted(checked, "photo") + " checked" + (f", {partly} partly corrected" if partly else "")
        advice = (
            "Train, apply the new model, and correct what it still gets wrong."
            if checked >= FEWEST_TO_HOLD_OUT
            else f"Correct {FEWEST_TO_HOLD_OUT} or more photos, tick “Checked” on each, and train."
        )
        self._lessons.text = f"{so_far}. {advice}" if checked or partly else advice

    async def _refresh(self) -> None:
        async with self._refreshing:  # Otherwise an older look at the folder could be shown last.
            with explained(self._workspace):
                self.show(await asyncio.to_thread(self._desk.contents, self._album))
                self._growth.show()

    async def _show_growth(self, event: ValueChangeEventArguments[Any]) -> None:
        if event.value == "Growth":
            with explained(self._workspace):
                await asyncio.to_thread(self._desk.write_tables, self._album)
                self._growth.show()

    def _measure(self) -> None:
        with explained(self._workspace):
            self._job.start(partial(self._album.measure, self._options.settings()))
            self._offered.clear()
            self._waiting.text = ""

    async def _add_photos(self, _: list[Path]) -> None:
        self._job.start(partial(self._album.measure, self._album.settings()))
        await self._refresh()

    async def _download(self, table: str) -> None:
        with explained(self._workspace):
            await asyncio.to_thread(self._desk.write_tables, self._album, required=True)
            ui.download(address(self._workspace, self._album.output / table))
        await self._refresh()

    def _teaching(self, minutes: float) -> Callable[..., Path]:
        require_checked(self._entries)
        if any(jobs.is_running(key) for key in jobs.latest if key.startswith("teach:")):
            # Both would write the same model file.
            raise InputError("A model is being trained on another folder. Wait for it, or stop it there.")
        self._offered.clear()
        return partial(teach, self._album, next_model(models_folder(self._workspace), "leaf"), minutes)

    def _offer(self, model: Path) -> None:
        def apply() -> None:
            self._options.choose_model(self._workspace.name(model))
            self._measure()

        with self._offered.clear():
            ui.button(f"Apply {model.stem} to the photos", icon="done_all", on_click=apply)
            ui.label("Corrected photos keep your outlines.").classes("muted")
