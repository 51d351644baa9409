"""Whether a model that a few outlines correct should go on telling crop from weed by the rows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.images import spread
from agriseg.datasets.sample import Region
from agriseg.models.card import Card
from agriseg.models.model import Model
from agriseg.models.rows import CELL_M, TILE_CELLS, grow_in_rows
from agriseg.training.labels import names_in
from agriseg.training.tiles import Tile, TileReader

LOOKED_AT = 8


def goes_by_rows(card: Card, teacher: Model, regions: Sequence[Region]) -> bool:
    """Only if the labelled ground shows rows: their absence may be why someone fine-tunes."""
    in_order = tuple(names_in(teacher.card, card.classes)) == teacher.card.classes
    if not (teacher.card.needs_rows and in_order and card.gsd_m):
        return False
    tiles = map(TileReader(card, teacher).read, spread(regions, LOOKED_AT))
    side_px = round(TILE_CELLS * CELL_M / card.gsd_m)
    return grow_in_rows((_middle_plants(tile, side_px) for tile in tiles), (card.gsd_m, card.gsd_m))


def _middle_plants(tile: Tile, side_px: int) -> NDArray[np.bool_]:
    assert tile.ground is not None
    top, left = (max(0, side - side_px) // 2 for side in tile.valid.shape)
    return (tile.valid & ~tile.ground)[top : top + side_px, left : left + side_px]
