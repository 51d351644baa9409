"""Mosaics with polygons drawn in a GIS. Ground outside every polygon is unlabelled, not background."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from agriseg.datasets.images import Folder, Reading
from agriseg.datasets.layout import File, some_of, unpaired
from agriseg.datasets.names import class_id, distinct, is_ground, unnamed
from agriseg.datasets.sample import Finding, Labels, Sample, blocks
from agriseg.errors import InputError
from agriseg.imagery.open import open_imagery
from agriseg.imagery.pixels import NODATA, Window
from agriseg.imagery.vectors import Shape, covered, read_shapes

_CLASS_COLUMNS = ("class", "classname", "class_name", "label", "category", "class_id", "classvalue", "type")
_LAST_RESORTS = ("layer", "name")
_FEWEST_SERIAL = 6
"""With this many polygons, a column that never repeats a value numbers them, and holds no classes."""


def read_map_polygons(folder: Folder, path: Path) -> Reading:
    placed, errors = {}, []
    for image in folder.images:
        with closing(open_imagery(image.path, folder.bands, folder.gsd_m, folder.sensor)) as source:
            try:
                placed[image] = read_shapes(path, source.grid), (source.height, source.width)
            except InputError as error:
                errors.append(error)
    if not placed:
        raise errors[0] if errors else InputError(f"{folder.root}: there is no mosaic here. Name a GeoTIFF.")
    shapes, _ = next(iter(placed.values()))
    classes, ids = _classes(path, _labels(path, shapes, folder.classes), folder.classes)
    samples = [_sample(folder, image, path, *place, ids, len(classes)) for image, place in placed.items()]
    findings = unpaired([image.name for image in folder.images if image not in placed], [])
    on_a_mosaic = np.logical_or.reduce(
        [
            shapely.intersects([shape.geometry for shape in shapes], shapely.box(0, 0, width, height))
            for shapes, (height, width) in placed.values()
        ]
    )
    if outside := np.count_nonzero(~on_a_mosaic):
        findings.append(Finding("shapes", f"{outside} of {len(shapes)} polygons lie off the imagery."))
    return Reading("polygons on a mosaic", classes, samples, findings)


def _labels(path: Path, shapes: Sequence[Shape], given: Sequence[str] | None) -> list[str]:
    """Each polygon's value in the column that holds the classes."""
    names = dict.fromkeys(name for shape in shapes for name in shape.attributes)
    columns = {name.casefold(): [_text(shape.attributes.get(name)) for shape in shapes] for name in names}
    columns = {name: values for name, values in columns.items() if any(values)}
    known = {name.casefold() for name in given or ()}
    matching = [name for name, values in columns.items() if known & {value.casefold() for value in values}]
    usual = [name for name in _CLASS_COLUMNS if name in columns]
    repeating = [name for name in columns if len(set(columns[name])) < max(len(shapes), _FEWEST_SERIAL)]
    worded = [name for name in repeating if not all(value.isdecimal() for value in columns[name])]
    only = next((names for names in (worded, repeating) if len(names) == 1), [])
    last = [name for name in _LAST_RESORTS if name in repeating]
    column = next(iter([*(n for n in usual if n in matching), *matching, *usual, *only, *last]), None)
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


def _text(value: object) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:g}"
    return "" if value is None else str(value).strip()


def _classes(
    path: Path, labels: Sequence[str], given: Sequence[str] | None
) -> tuple[tuple[str, ...], list[int]]:
    if all(label.isdecimal() and label not in (given or ()) for label in labels):
        ids = [int(label) for label in labels]
        highest = max(set(ids) - {NODATA}, default=0)
        if highest >= (len(given) if given else NODATA):
            raise InputError(
                f"{path}: the class {highest} is not one of the classes, which count from 0. "
                "Correct it, or name every class in --classes."
            )
        return tuple(given or unnamed(highest + 1)), ids
    classes = tuple(
        given or distinct(sorted(labels, key=lambda name: (not is_ground(name), name.casefold())))
    )
    if len(classes) > NODATA:
        raise InputError(f"{path}: it has {len(classes)} classes; the limit is {NODATA}. Merge some.")
    used = set(labels)
    return classes, [class_id(label, classes, path, used) for label in labels]


def _sample(
    folder: Folder,
    image: File,
    path: Path,
    shapes: Sequence[Shape],
    size: tuple[int, int],
    ids: Sequence[int],
    class_count: int,
) -> Sample:
    tree = shapely.STRtree([shape.geometry for shape in shapes])
    read = partial(_draw, tree, ids, folder.instances)
    class_pixels: dict[Window, NDArray[np.int64]] = {
        window: np.bincount(read(window).classes.ravel(), minlength=NODATA)[:class_count]
        for window in blocks(*size)
        if tree.query(_box(window)).size
    }
    return folder.sample(image, path, read, size, class_pixels)


def _box(window: Window) -> shapely.Geometry:
    return shapely.box(window.col, window.row, window.col + window.width, window.row + window.height)


def _draw(tree: shapely.STRtree, ids: Sequence[int], instances: bool, window: Window) -> Labels:
    """The smaller of two overlapping polygons wins, so that a weed can be drawn on top of its soil."""
    classes = np.full((window.height, window.width), NODATA, np.uint8)
    objects = np.zeros(classes.shape, np.int32)
    for index in sorted(tree.query(_box(window)), key=lambda index: (-tree.geometries[index].area, index)):
        geometry = tree.geometries[index]
        bounds = np.reshape(geometry.bounds, (2, 2)) - (window.col, window.row) + [[0], [1]]
        (left, top), (right, bottom) = bounds.clip(0, classes.shape[::-1]).astype(int).tolist()
        if left < right and top < bottom:
            inside = covered(
                geometry, Window(window.row + top, window.col + left, bottom - top, right - left)
            )
            classes[top:bottom, left:right][inside] = ids[index]
            objects[top:bottom, left:right][inside] = 0 if ids[index] in (0, NODATA) else index + 1
    return Labels(classes, objects if instances else None)
