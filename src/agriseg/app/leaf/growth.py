"""Growth curves of an album, from the table with its corrections."""

import time
from functools import partial
from pathlib import Path

from nicegui import ui

from agriseg.app.downloads import address, download
from agriseg.app.frame import explained, notice
from agriseg.app.job_view import JobView
from agriseg.app.leaf.desk import Desk, job_key
from agriseg.app.leaf.tasks import follow_growth
from agriseg.app.picker import pick
from agriseg.leaf.corrections.album import Album


class GrowthPanel:
    def __init__(self, desk: Desk, album: Album) -> None:
        self._workspace, self._album, self._output = desk.workspace, album, album.output / "growth"
        self._metadata: Path | None = None
        with ui.column().classes("stack panel"):
            ui.label(
                "Plant and time are read from names such as plant3_day12.jpg or pot7/2025-04-30.jpg, "
                "or from the camera's clock. For other names, fill in one of these."
            ).classes("muted")
            with ui.row().classes("items-center w-full"):
                self._pattern = ui.input("Pattern", placeholder="{treatment}_{plant}_day{day}")
                self._pattern.classes("grow")
                self._plant = ui.input("Plant", placeholder="If all photos show one").classes("w-48")
                self._table = ui.button("Metadata table", icon="table_view", on_click=self._choose_metadata)
                self._table.props("flat").tooltip("A CSV of photo, plant, day and treatment")
            with ui.row().classes("items-center justify-between w-full"):
                self._fixed = ui.checkbox("Fixed camera: distance and zoom never changed").props("dense")
                button = ui.button("Plot growth", icon="show_chart", on_click=self._start)
            self._job = JobView(desk.workspace, job_key("growth", album), lambda _: self.show(), button)
        self._result = ui.column().classes("stack")

    def show(self) -> None:
        report = self._output / "report.html"
        with self._result.clear():
            if not report.exists():
                return
            if not self._is_current(report):
                notice("The figures have changed since growth was last plotted. Plot it again.")
                return
            with ui.row().classes("gap-2"):
                for table in sorted(self._output.glob("*.csv")):
                    download(self._workspace, table.stem.replace("_", " ").capitalize(), table)
            source = f"{address(self._workspace, report)}?{time.time_ns()}"
            ui.element("iframe").classes("report").props.update(src=source, title="Growth report")

    def _is_current(self, report: Path) -> bool:
        try:
            return report.stat().st_mtime >= self._album.table.stat().st_mtime
        except FileNotFoundError:  # A job may be replacing either.
            return False

    async def _choose_metadata(self) -> None:
        name = await pick(self._workspace, "Choose a table of plants, times and treatments", {".csv"})
        with explained(self._workspace):
            self._metadata = self._workspace.input(name) if name else None
        self._table.text = self._metadata.name if self._metadata else "Metadata table"

    def _start(self) -> None:
        self._result.clear()
        self._job.start(
            partial(
                follow_growth,
                self._album,
                self._output,
                pattern=self._pattern.value.strip() or None,
                plant=self._plant.value.strip() or None,
                metadata=self._metadata,
                fixed_camera=self._fixed.value,
            )
        )
