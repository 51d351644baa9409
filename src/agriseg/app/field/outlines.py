"""What the user draws, as GeoPackages in the mosaic's coordinates: outlines of examples, and plots."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
from shapely.affinity import affine_transform

from agriseg.app.field.project import PlotGrid, Point, Project
from agriseg.errors import InputError
from agriseg.imagery.ground import Grid
from agriseg.imagery.vector_formats import read_layers
from agriseg.imagery.vectors import Shape, polygons_of, read_features
from agriseg.jobs.history import History

CLASS = "class"
MOST_PLOTS_A_SIDE = 100
_UNDO_STEPS = 100


class Outlines:
    """Every edit reads the file and writes it whole, so no tab, crash or GIS can make it lose another."""

    def __init__(self, project: Project, grid: Grid) -> None:
        self._project, self._grid = project, grid

    @property
    def path(self) -> Path:
        return self._project.file("outlines.gpkg")

    def read(self) -> list[Shape]:
        try:
            features = read_features(self.path, self._grid) if self.path.exists() else []
        except InputError:
            if any(layer.geometries for layer in read_layers(self.path)):
                raise
            return []  # All were deleted in a GIS.
        shapes = [shape for shape in features if not shape.geometry.is_empty]
        if any(not shape.attributes.get(CLASS) for shape in shapes):
            raise InputError(f"{self.path}: a polygon has no `{CLASS}`. Give it one in your GIS.")
        return shapes

    def add(self, points: Sequence[Point], name: str) -> None:
        drawn = polygons_of([shapely.Polygon(points if len(points) > 2 else None)])[0]
        outline = drawn & shapely.box(0, 0, self._grid.width, self._grid.height)
        if outline.area < 1:
            raise InputError("That outline holds no pixel of the mosaic. Draw around a plant or some ground.")
        self._save([*self.read(), Shape(polygons_of([outline])[0], {CLASS: name})])

    def erase(self, point: Point) -> None:
        """Remove the smallest outline around a point: it is the one that counts there."""
        shapes = self.read()
        if hit := [shape for shape in shapes if shapely.intersects_xy(shape.geometry, *point)]:
            shapes.remove(min(hit, key=lambda shape: shape.geometry.area))
            self._save(shapes)

    @property
    def can_undo(self) -> bool:
        return self._history.can_undo

    def undo(self) -> None:
        self._require_closed()
        self._history.undo()

    @property
    def _history(self) -> History:
        return History(self.path, self._project.file(".undo"), _UNDO_STEPS)

    def _save(self, shapes: Sequence[Shape]) -> None:
        self._require_closed()
        self._history.save(geopackage(self.path.stem, shapes, self._grid) if shapes else b"")

    def _require_closed(self) -> None:
        """A GIS keeps its edits in this log, which would spoil a new file under the same name."""
        if self.path.with_name(f"{self.path.name}-wal").exists():
            raise InputError(
                f"{self.path}: it is open in a GIS. Close it there. After a crash, open and close it once."
            )


def plot_shapes(grid: PlotGrid) -> list[Shape]:
    """Plots between four corners. Row 1 runs from the first corner to the second."""
    if not (1 <= grid.rows <= MOST_PLOTS_A_SIDE and 1 <= grid.columns <= MOST_PLOTS_A_SIDE):
        raise InputError(f"A grid has 1 to {MOST_PLOTS_A_SIDE} rows and columns.")
    if not 0 <= grid.gap_percent <= 90:
        raise InputError("The gap takes 0 to 90% of a plot's side.")
    a, b, c, d = np.array(grid.corners)
    if not shapely.Polygon(grid.corners).is_valid:  # Clicked as one reads: both rows from the same side.
        c, d = d, c
    block = shapely.Polygon([a, b, c, d])
    if not block.is_valid or block.area < max(1, 0.999 * block.convex_hull.area):
        raise InputError("Those corners do not make a block. Click the four of them in turn, going round it.")
    half = (1 - grid.gap_percent / 100) / 2
    square = 0.5 + half * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    plots = []
    for row, col in np.ndindex(grid.rows, grid.columns):
        across, down = (col + square[:, :1]) / grid.columns, (row + square[:, 1:]) / grid.rows
        ring = (a + (b - a) * across) * (1 - down) + (d + (c - d) * across) * down
        names: dict[str, object] = {"plot": f"R{row + 1}C{col + 1}", "row": row + 1, "column": col + 1}
        plots.append(Shape(shapely.Polygon(ring), names))
    return plots


def geopackage(layer: str, shapes: Sequence[Shape], grid: Grid) -> bytes:
    import pyogrio.raw

    placed = [affine_transform(shape.geometry, grid.transform.to_shapely()) for shape in shapes]
    names = list(dict.fromkeys(name for shape in shapes for name in shape.attributes))
    # pyogrio takes a "!" in any path for the start of an archive's member.
    with tempfile.TemporaryDirectory() as scratch:
        pyogrio.raw.write(
            written := Path(scratch, "shapes.gpkg"),
            shapely.to_wkb(placed),
            [np.array([shape.attributes.get(name) for shape in shapes]) for name in names],
            names,
            layer=layer,
            driver="GPKG",
            geometry_type="MultiPolygon",
            promote_to_multi=True,
            crs=grid.crs.to_wkt(),
            dataset_options={"VERSION": "1.2"},  # Older QGIS warns about newer versions.
        )
        return written.read_bytes()
