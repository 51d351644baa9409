import io
from collections import defaultdict

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.features import shapes

from agriseg.field import patches
from agriseg.imagery.ground import pixel_grid
from agriseg.imagery.pixels import NODATA, tile
from agriseg.models.windows import Block


def find(classes, block_px, confidence=None):
    """(patch number, class id, polygon, sums, the block that finished it), for classes 1 and 2."""
    confidence = np.full_like(classes, 80) if confidence is None else confidence
    finder = patches.PatchFinder(pixel_grid(*classes.shape, gsd_m=0.5), [1, 2], io.BytesIO())
    return [
        (number, found.class_id, polygon, sums, window)
        for window in tile(*classes.shape, block_px)
        for found in finder.add(Block(window, classes[window.slices], confidence[window.slices], None, {}))
        for polygon, number, sums in zip(found.geometries, found.patch_numbers, found.sums, strict=True)
    ]


def fingerprint(class_id, polygon):
    return int(class_id), polygon.area, polygon.length, polygon.bounds, round(polygon.centroid.x, 6)


@settings(max_examples=60, deadline=None)
@given(
    height=st.integers(1, 24),
    width=st.integers(1, 24),
    block_px=st.integers(2, 25),
    density=st.floats(0, 0.9),
    seed=st.integers(0, 1000),
)
def test_patches_are_those_of_the_whole_map_whatever_the_blocks(height, width, block_px, density, seed):
    odds = [*(np.array([0.6, 0.3, 0.1]) * (1 - density)), density]
    classes = np.random.default_rng(seed).choice(np.uint8([0, 2, NODATA, 1]), (height, width), p=odds)
    found = find(classes, block_px)
    whole = shapes(classes, np.isin(classes, [1, 2]), connectivity=4)
    assert sorted(fingerprint(class_id, polygon) for _, class_id, polygon, *_ in found) == sorted(
        fingerprint(class_id, shapely.geometry.shape(polygon)) for polygon, class_id in whole
    )
    assert [number for number, *_ in found] == list(range(1, len(found) + 1))
    for _, _, polygon, sums, _ in found:
        assert polygon.is_valid
        assert polygon.geom_type == "Polygon"
        assert list(sums) == [polygon.area, polygon.area / 4, polygon.area * 80]


def test_a_patch_is_given_as_soon_as_its_last_row_of_blocks_is_done():
    classes = np.zeros((40, 20), np.uint8)
    classes[2:14, 8:12] = 1
    confidence = np.repeat(np.uint8([90, 60]), [10, 30])[:, None].repeat(20, axis=1)
    [(_, _, _, sums, window)] = find(classes, 10, confidence)
    assert window.row == 10
    assert sums[2] / sums[0] == 80


def test_a_patch_that_spans_the_field_comes_in_parts_of_bounded_size(monkeypatch):
    monkeypatch.setattr(patches, "MAX_POLYGON_VERTICES", 300)
    classes = np.ones((60, 60), np.uint8)
    classes[::3, 1::3] = 0
    classes[:50, 30] = 0
    parts = defaultdict(list)
    for number, _, polygon, sums, _ in find(classes, 10):
        assert polygon.is_valid
        assert shapely.get_num_coordinates(polygon) <= 300
        assert sums[0] == polygon.area
        parts[number].append(polygon)
    assert list(parts) == [1]
    assert shapely.union_all(parts[1]).area == pytest.approx(classes.sum())
