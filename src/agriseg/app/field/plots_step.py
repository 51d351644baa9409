"""Step 3: figures for each plot, from a file of zones or a grid between four corners."""

import csv
from pathlib import Path, PurePosixPath

from nicegui import ui

from agriseg.app.downloads import download
from agriseg.app.field.outlines import MOST_PLOTS_A_SIDE, geopackage, plot_shapes
from agriseg.app.field.project import PlotGrid, Point
from agriseg.app.field.session import Session
from agriseg.app.field.viewer import Drawn
from agriseg.app.frame import explained, notice
from agriseg.app.picker import pick
from agriseg.app.uploads import drop_zone
from agriseg.errors import InputError
from agriseg.field.summary import ZONES_FILE
from agriseg.imagery.vector_formats import READERS
from agriseg.imagery.vectors import Shape, read_zones
from agriseg.jobs.outputs import whole

_COLOUR = "#ffd43b"


class PlotsStep:
    title = "Plots"

    def __init__(self, session: Session) -> None:
        self._session, self._project, self._workspace = session, session.project, session.workspace
        purpose = "Optional: get each class's cover for every plot of a trial, or zone of a field."
        ui.label(purpose).classes("muted")
        with ui.element("div").classes("pair"):
            ui.button("Draw a grid", icon="grid_on", on_click=self._ask_for_corners).props("outline")
            ui.button("Load a file", icon="folder_open", on_click=self._pick).props("outline")
        text, singles = "or drop a GeoJSON, GeoPackage, KML or zipped shapefile", set(READERS) - {".shp"}
        self._drop = drop_zone(self._workspace, text, self._project.file("uploads"), singles, self._dropped)
        with ui.row().classes("spread") as self._sizes:
            self._numbers = {
                "rows": ui.number("Rows", min=1, max=MOST_PLOTS_A_SIDE, precision=0),
                "columns": ui.number("Columns", min=1, max=MOST_PLOTS_A_SIDE, precision=0),
                "gap_percent": ui.number("Gap", min=0, max=90, suffix="%"),
            }
        for number in self._numbers.values():
            number.props("debounce=300").classes("flex-1").on_value_change(self._resize)
        self._is_showing = False
        self._box = ui.column().classes("stack")
        session.viewer.on_drawn("corners", self._place)

    def show(self) -> None:
        settings = self._project.settings()
        self._drop.visible, self._sizes.visible = not settings.zones, bool(settings.grid)
        self._is_showing = True
        for name, number in self._numbers.items():
            number.value = getattr(settings.grid, name, None)
        self._is_showing = False
        with self._box.clear():
            if settings.zones:
                self._zones(settings.zones)

    def _ask_for_corners(self) -> None:
        self._session.viewer.use("corners", _COLOUR)
        self._session.hint.text = (
            "Click the block's four corners in turn. Row 1 runs from the first to the second."
        )

    def _place(self, corners: list[Point]) -> None:
        grid = self._project.settings().grid or PlotGrid(corners=corners)
        self._use_grid(grid.model_copy(update={"corners": corners}))

    def _resize(self) -> None:
        grid = self._project.settings().grid
        rows, columns, gap = (number.value for number in self._numbers.values())
        if grid is None or self._is_showing or rows is None or columns is None or gap is None:
            return
        self._use_grid(
            PlotGrid(corners=grid.corners, rows=round(rows), columns=round(columns), gap_percent=gap)
        )

    def _use_grid(self, grid: PlotGrid) -> None:
        with explained(self._workspace):
            with whole(path := self._project.file("plots.gpkg")) as draft:
                draft.write_bytes(geopackage(path.stem, plot_shapes(grid), self._session.scene.grid))
            self._session.change(zones=self._workspace.name(path), grid=grid)

    async def _pick(self) -> None:
        if name := await pick(self._workspace, "Choose the plots or zones", READERS):
            self._use_file(name)

    def _dropped(self, files: list[Path]) -> None:
        self._use_file(self._workspace.name(files[0]))

    def _use_file(self, name: str) -> None:
        with explained(self._workspace):
            read_zones(self._workspace.input(name), self._session.scene.grid)
            self._session.change(zones=name, grid=None)

    def _zones(self, name: str) -> None:
        with ui.row().classes("spread"):
            title = ui.label(PurePosixPath(name).name).classes("heading one-line")
            remove = ui.button("Remove", on_click=lambda: self._session.change(zones=None, grid=None))
            remove.props("flat dense")
        try:
            zones = read_zones(self._workspace.input(name), self._session.scene.grid)
        except InputError as error:
            notice(self._workspace.shorten(error), "error")
            return
        title.text = f"{len(zones):,} plot{'s' * (len(zones) != 1)} in {title.text}"
        names = _names(zones)
        named = zip(zones, names, strict=True)
        self._session.viewer.draw(
            [Drawn(zone.geometry, _COLOUR, name) for zone, name in named if zone.geometry]
        )
        if self._project.is_map_current():
            self._table(names)
        else:
            self._session.map_button("Measure the plots")

    def _table(self, names: list[str]) -> None:
        path, figures = self._project.file("map", ZONES_FILE), self._project.figures()
        if not (figures and path.exists()):
            return
        covers = [name for name in figures.classes if name not in figures.background]
        columns: list[dict[str, object]] = [
            {"name": "plot", "field": "plot", "label": "Plot", "align": "left"}
        ]
        for number, name in enumerate(covers):
            field = {"name": f"c{number}", "field": f"c{number}", "label": f"{name} %"}
            columns.append({**field, "sortable": True, ":sort": "(a, b) => a - b"})
        table = ui.table(rows=_table_rows(path, names, covers), columns=columns, row_key="number")
        table.props("flat bordered dense virtual-scroll").classes("max-h-72")
        download(self._workspace, "All figures as CSV", path)


def _table_rows(zones_csv: Path, plots: list[str], classes: list[str]) -> list[dict[str, object]]:
    """Each plot's percent of each class, under c0, c1, ..."""
    rows: list[dict[str, object]] = []
    with zones_csv.open(newline="", encoding="utf-8-sig") as file:
        for plot, measured in zip(plots, csv.DictReader(file), strict=False):
            rows.append({"number": len(rows), "plot": plot})
            for number, name in enumerate(classes):
                share = measured.get(f"{name}_share")
                rows[-1][f"c{number}"] = f"{100 * float(share):.1f}" if share else ""
    return rows


def _names(zones: list[Shape]) -> list[str]:
    """By the first attribute that tells the zones apart, or else by number."""
    for key in zones[0].attributes:
        names = [str(zone.attributes.get(key)) for zone in zones]
        if len(set(names)) == len(zones):
            return names
    return [str(number) for number in range(1, len(zones) + 1)]
