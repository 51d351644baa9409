"""Whether a model that a few outlines correct should go on telling crop from weed by the rows."""

from collections.abc import Sequence

import numpy as np

from agriseg.datasets.sample import Region
from agriseg.models.card import Card
from agriseg.models.model import Model
from agriseg.models.prepare import resize, shrunk
from agriseg.models.rows import CELL_M, TILE_CELLS, find_rows
from agriseg.training.labels import names_in
from agriseg.training.tiles import Tile, TileReader

LOOKED_AT = 8
LEAST_SHARE = 1 / 3
"""Weeds hide the rows in places, but a field without any shows them almost nowhere."""


def goes_by_rows(card: Card, teacher: Model, regions: Sequence[Region]) -> bool:
    """Only if the labelled ground shows rows: their absence may be why someone fine-tunes."""
    in_order = tuple(names_in(teacher.card, card.classes)) == teacher.card.classes
    if not (teacher.card.needs_rows and in_order and card.gsd_m):
        return False
    reader = TileReader(card, teacher)
    tiles = [reader.read(region) for region in regions[:: -(-len(regions) // LOOKED_AT)]]
    in_rows_px = sum(tile.valid.sum() for tile in tiles if _shows_rows(tile, card.gsd_m))
    return bool(in_rows_px > LEAST_SHARE * sum(tile.valid.sum() for tile in tiles))


def _shows_rows(tile: Tile, pixel_m: float) -> bool:
    assert tile.ground is not None
    height, width = tile.valid.shape
    cells = shrunk(height, width, (CELL_M / pixel_m, CELL_M / pixel_m))
    cover = resize((tile.valid & ~tile.ground).astype(np.float32), cells)
    top, left = (max(0, side - TILE_CELLS) // 2 for side in cells)
    return find_rows(cover[top : top + TILE_CELLS, left : left + TILE_CELLS]) is not None
