"""Mosaics with polygons drawn in a GIS. Ground outside every polygon is unlabelled, not background."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from agriseg.datasets.images import Folder, Reading
from agriseg.datasets.layout import File, some_of, unpaired
from agriseg.datasets.mask_files import count_classes
from agriseg.datasets.names import class_id, distinct, is_ground, is_number, unnamed, within_limit
from agriseg.datasets.sample import Finding, Labels, Sample, blocks
from agriseg.errors import InputError
from agriseg.imagery.ground import Grid
from agriseg.imagery.open import open_imagery
from agriseg.imagery.pixels import NODATA, Window
from agriseg.imagery.vectors import Shape, box_of, no_overlap, numbered, read_areas

_CLASS_COLUMNS = ("class", "classname", "class_name", "label", "category", "class_id", "classvalue", "type")
_LAST_RESORTS = ("layer", "name")
_FEWEST_SERIAL = 6
"""With this many polygons, a column that never repeats a value numbers them, and holds no classes."""


@dataclass(frozen=True)
class _Placed:
    """The polygons that lie on one image, in its pixels and largest first, with their places in the file."""

    tree: shapely.STRtree
    indices: NDArray[np.intp]
    shape: tuple[int, int]


class _Polygons:
    """A file's polygons in the pixels of one image, from which others in its CRS take theirs."""

    def __init__(self, path: Path, grid: Grid) -> None:
        self.shapes, self._grid = read_areas(path, grid), grid
        self._tree = shapely.STRtree([shape.geometry for shape in self.shapes])

    def place_on(self, grid: Grid) -> _Placed:
        to_image = ~grid.transform @ self._grid.transform
        frame = shapely.transform(
            shapely.box(0, 0, grid.width, grid.height), lambda points: np.column_stack(~to_image @ points.T)
        )
        near = np.sort(self._tree.query(frame, "intersects"))
        near = near[~shapely.touches(frame, self._tree.geometries[near])]
        near = near[np.argsort(-shapely.area(self._tree.geometries[near]), kind="stable")]
        moved = shapely.transform(
            self._tree.geometries[near], lambda points: np.column_stack(to_image @ points.T)
        )
        return _Placed(shapely.STRtree(moved), near, (grid.height, grid.width))


def read_map_polygons(folder: Folder, path: Path) -> Reading:
    shapes, placed = _place(folder, path)
    classes, ids = _classes(path, _labels(path, shapes, folder.classes), folder.classes)
    samples = [_sample(folder, image, path, own, ids, len(classes)) for image, own in placed.items()]
    findings = unpaired([image.name for image in folder.images if image not in placed], [])
    on_imagery = np.unique(np.concatenate([own.indices for own in placed.values()]))
    if outside := len(shapes) - len(on_imagery):
        findings.append(Finding("shapes", f"{outside} of {len(shapes)} polygons lie off the imagery."))
    return Reading("polygons on a mosaic", classes, samples, findings)


def _place(folder: Folder, path: Path) -> tuple[list[Shape], dict[File, _Placed]]:
    """The file's polygons, and those of each image that has any. The file is read once for each CRS."""
    grids = {}
    for image in folder.images:
        with closing(open_imagery(image.path, folder.bands, folder.gsd_m, folder.sensor)) as source:
            grids[image] = source.grid
    if not grids:
        raise InputError(f"{folder.root}: there is no mosaic here. Name a GeoTIFF.")
    # Where no image has a place, the reader says so.
    grids = {image: grid for image, grid in grids.items() if grid.is_georeferenced} or grids
    by_crs: dict[object, _Polygons] = {}
    placed = {}
    for image, grid in grids.items():
        if grid.crs not in by_crs:
            by_crs[grid.crs] = _Polygons(path, grid)
        if (own := by_crs[grid.crs].place_on(grid)).indices.size:
            placed[image] = own
    if not placed:
        raise no_overlap(path, "the imagery")
    return next(iter(by_crs.values())).shapes, placed


def _labels(path: Path, shapes: Sequence[Shape], given: Sequence[str] | None) -> list[str]:
    """Each polygon's value in the column that holds the classes."""
    names = dict.fromkeys(name for shape in shapes for name in shape.attributes)
    columns = {name.casefold(): [_text(shape.attributes.get(name)) for shape in shapes] for name in names}
    column = _class_column({name: values for name, values in columns.items() if any(values)}, given)
    if column is None:
        raise InputError(
            f"{path}: no column says each polygon's class (it has {some_of(names) or 'none'}). "
            "Call that column `class`, or list its values in --classes."
        )
    if not all(columns[column]):
        raise InputError(
            f"{path}: polygon {columns[column].index('') + 1} has no value in `{column}`. "
            "Give it a class, or delete it."
        )
    return columns[column]


def _class_column(columns: Mapping[str, Sequence[str]], given: Sequence[str] | None) -> str | None:
    known = {name.casefold() for name in given or ()}
    matching = [name for name, values in columns.items() if known & {value.casefold() for value in values}]
    usual = [name for name in _CLASS_COLUMNS if name in columns]
    repeating = [
        name for name, values in columns.items() if len(set(values)) < max(len(values), _FEWEST_SERIAL)
    ]
    worded = [name for name in repeating if not all(value.isdecimal() for value in columns[name])]
    best_first = [
        *(name for name in usual if name in matching),
        *matching,
        *usual,
        *(names[0] for names in (worded, repeating) if len(names) == 1),
        *(name for name in _LAST_RESORTS if name in repeating),
    ]
    return best_first[0] if best_first else None


def _text(value: object) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:g}"
    return "" if value is None else str(value).strip()


def _classes(
    path: Path, labels: Sequence[str], given: Sequence[str] | None
) -> tuple[tuple[str, ...], list[int]]:
    if all(is_number(label) and label not in (given or ()) for label in labels):
        ids = [int(label) for label in labels]
        highest = max(set(ids) - {NODATA}, default=0)
        if highest >= (len(given) if given else NODATA):
            raise InputError(
                f"{path}: the class {highest} is not one of the classes, which count from 0. "
                "Correct it, or name every class in --classes."
            )
        return tuple(given or unnamed(highest + 1)), ids
    used = dict.fromkeys(labels)
    ground_first = sorted(used, key=lambda name: (not is_ground(name), name.casefold()))
    classes = within_limit(tuple(given or distinct(ground_first)), path)
    id_of = {label: class_id(label, classes, path, used) for label in used}
    return classes, [id_of[label] for label in labels]


def _sample(
    folder: Folder, image: File, path: Path, placed: _Placed, ids: Sequence[int], class_count: int
) -> Sample:
    own_ids = np.array([ids[index] for index in placed.indices], np.uint8)
    class_pixels = {
        window: count_classes(_draw(placed, own_ids, False, window).classes, class_count)
        for window in blocks(*placed.shape)
        if placed.tree.query(box_of(window)).size
    }
    return folder.sample(
        image, path, partial(_draw, placed, own_ids, folder.instances), placed.shape, class_pixels
    )


def _draw(placed: _Placed, ids: NDArray[np.uint8], instances: bool, window: Window) -> Labels:
    """The smaller of two overlapping polygons wins, so that a weed can be drawn on top of its soil."""
    shown = np.sort(placed.tree.query(box_of(window)))
    numbers = numbered(placed.tree.geometries[shown], window)
    classes = np.array([NODATA, *ids[shown]], np.uint8)
    if not instances:
        return Labels(classes.take(numbers))
    objects = np.array([0, *placed.indices[shown] + 1], np.int32) * ((classes > 0) & (classes != NODATA))
    return Labels(classes.take(numbers), objects.take(numbers))
