"""A boundary to map within."""

import json
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.affinity import affine_transform

from agriseg.imagery.ground import Grid
from agriseg.imagery.pixels import Window
from agriseg.imagery.vectors import covered, read_shapes


class Boundary:
    """The polygons that a map is clipped to."""

    def __init__(self, path: Path, grid: Grid) -> None:
        self._grid = grid
        self._geometry = shapely.union_all([shape.geometry for shape in read_shapes(path, grid)])

    def inside(self, window: Window) -> NDArray[np.bool_]:
        """Which pixels of a window have their centre in any of the polygons."""
        return covered(self._geometry, window)

    def write(self, path: Path) -> None:
        """Keep it with the map, in the map's coordinates, so that a prescription stays inside it too."""
        placed = affine_transform(self._geometry, self._grid.transform.to_shapely())
        feature = {"type": "Feature", "properties": {}, "geometry": placed.__geo_interface__}
        crs = {"type": "name", "properties": {"name": self._grid.crs.to_wkt()}}
        path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": [feature]}), "utf-8")
