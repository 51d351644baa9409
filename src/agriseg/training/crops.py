"""Training batches: class-aware crops, augmented as they are cut."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from agriseg.imagery.pixels import NODATA, Pixels
from agriseg.models.card import Card
from agriseg.models.instances import instance_truth
from agriseg.models.prepare import BRIGHTEST, network_input
from agriseg.training.colours import recolour
from agriseg.training.pool import Pool
from agriseg.training.recipe import Recipe
from agriseg.training.tiles import STEPS_PER_UNIT, Tile

Crop = dict[str, NDArray[Any]]
WHOLE_VIEW_SHARE = 0.55


@dataclass(frozen=True)
class _View:
    """Cuts one crop from each of a tile's planes. `to_tile` is the affine map from its (x, y)."""

    to_tile: NDArray[np.float64]
    side_px: int

    @property
    def size(self) -> tuple[int, int]:
        return self.side_px, self.side_px

    def values(self, plane: NDArray[Any]) -> NDArray[Any]:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(plane, self.to_tile, self.size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def ids(self, plane: NDArray[Any], outside: int) -> NDArray[Any]:
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(plane, self.to_tile, self.size, flags=flags, borderValue=outside)


def draw_batch(
    pool: Pool, count: int, card: Card, recipe: Recipe, random: np.random.Generator
) -> dict[str, Tensor]:
    """`image`, `present` and `classes`, and the truth for any other output of the card."""
    return _stacked([_crop(*_choose_spot(pool, recipe, random), card, recipe, random) for _ in range(count)])


def crop_each(
    tiles: Iterable[Tile], card: Card, recipe: Recipe, random: np.random.Generator
) -> dict[str, Tensor]:
    """A batch of one crop from each tile, near any of its labelled pixels."""
    return _stacked([_crop(tile, _any_spot(tile, random), card, recipe, random) for tile in tiles])


def _any_spot(tile: Tile, random: np.random.Generator) -> NDArray[Any]:
    if not tile.class_pixels.any():
        return np.zeros(2)
    return np.asarray(random.choice(tile.spots[_weighted(tile.class_pixels, random)]))


def _stacked(crops: list[Crop]) -> dict[str, Tensor]:
    batch = {name: torch.from_numpy(np.stack([crop[name] for crop in crops])) for name in crops[0]}
    return batch | {"image": batch["image"].contiguous(memory_format=torch.channels_last)}


def _choose_spot(pool: Pool, recipe: Recipe, random: np.random.Generator) -> tuple[Tile, NDArray[Any]]:
    totals = pool.class_pixels.sum(0)
    if not totals.any():
        return pool.tiles[0], np.zeros(2)
    evenly = random.random() < recipe.rare_class_share
    class_id = _weighted(totals > 0 if evenly else totals, random)
    # The root keeps one large patch from being all that is seen of a rare class.
    tile = pool.tiles[_weighted(pool.class_pixels[:, class_id] ** (0.5 if evenly else 1), random)]
    return tile, random.choice(tile.spots[class_id])


def _weighted(weights: NDArray[Any], random: np.random.Generator) -> int:
    cumulative = np.cumsum(weights, dtype=float)
    return int(np.searchsorted(cumulative, random.random() * cumulative[-1], side="right"))


def _crop(tile: Tile, spot: NDArray[Any], card: Card, recipe: Recipe, random: np.random.Generator) -> Crop:
    # Which leaf is the main one shows only in the whole photo.
    whole = "target" in card.outputs and tile.is_contested and random.random() < WHOLE_VIEW_SHARE
    view = _View(_placement(tile.valid.shape, spot, recipe, random, whole=whole), recipe.crop_px)
    bands = [cv2.GaussianBlur(band, (3, 3), 0.6) for band in tile.values] if whole else tile.values
    values = np.stack([view.values(band) for band in bands]).astype(np.float32)
    valid = view.ids(tile.valid.view(np.uint8), outside=0) > 0
    pixels = recolour(Pixels(_relight(values, recipe, random), valid), card.bands, recipe, random)
    image = network_input(pixels, card.bands, view.size)
    hidden = [band in card.optional_bands and random.random() < recipe.band_dropout for band in card.bands]
    image[hidden] = 0
    inputs = {"image": image, "present": 1 - np.array(hidden, np.float32)}
    return inputs | _truth(tile, view, valid, card, shows_target=whole or not tile.is_contested)


def _truth(tile: Tile, view: _View, valid: NDArray[np.bool_], card: Card, *, shows_target: bool) -> Crop:
    labels = tile.labels
    truth = {"classes": view.ids(labels.classes, outside=NODATA)}
    unlabelled = valid & (truth["classes"] == NODATA)
    if tile.ground is not None:
        truth["ground"] = np.where(unlabelled, view.ids(tile.ground.view(np.uint8), outside=0), NODATA)
        truth["is_background"] = card.is_background
    if "instances" in card.outputs:
        leaves = np.zeros(view.size, np.uint16)
        if labels.instances is not None:
            leaves = view.ids(labels.instances.astype(np.uint16), outside=0)
        truth["instances"], truth["instance_weights"] = instance_truth(leaves, unlabelled)
    if "target" in card.outputs:
        truth["target"] = np.full(view.size, NODATA, np.uint8)
        if shows_target and labels.target is not None:
            truth["target"] = view.ids(labels.target.view(np.uint8), outside=NODATA)
    return truth


def _placement(
    shape: tuple[int, ...], spot: NDArray[Any], recipe: Recipe, random: np.random.Generator, *, whole: bool
) -> NDArray[np.float64]:
    """Where a crop lies: near `spot`, and within the tile where it fits."""
    scale = _tile_pixels_per_crop_pixel(recipe, random)
    turns = random.uniform(0, 4) if random.random() < recipe.turn_share else random.integers(4) * recipe.flips
    if whole:
        shown = random.uniform(0.8, 1.05) if recipe.zoom > 1 or recipe.magnification else 1
        scale, spot = np.full(2, math.sqrt(math.prod(shape)) / recipe.crop_px * shown), np.array(shape) / 2
    cos, sin = math.cos(turns * math.pi / 2), math.sin(turns * math.pi / 2)
    mirror = random.choice([-1, 1]) if recipe.flips else 1
    linear = scale[:, None] * np.array([[cos, -sin], [sin, cos]]) * [mirror, 1]
    reach = scale * recipe.crop_px / 2
    sides = np.array(shape[::-1])
    centre = spot[::-1] + random.uniform(-0.7, 0.7, 2) * reach
    centre = np.clip(centre, np.minimum(reach, sides - reach), np.maximum(reach, sides - reach)) - 0.5
    # A whole-pixel offset leaves unscaled, unturned crops as sharp as the tile.
    return np.column_stack([linear, np.round(centre - linear @ np.full(2, (recipe.crop_px - 1) / 2))])


def _tile_pixels_per_crop_pixel(recipe: Recipe, random: np.random.Generator) -> NDArray[np.float64]:
    """Along the tile's x and y."""
    if recipe.magnification:
        scale = 1 / random.uniform(min(recipe.magnification), max(recipe.magnification))
    else:
        scale = recipe.zoom ** random.uniform(-1, 1) if random.random() < 0.5 else 1.0
    aspect = 1 + random.uniform(-1, 1) * recipe.stretch if recipe.stretch else 1.0
    return np.array([scale * aspect**0.5, scale * aspect**-0.5])


def _relight(values: NDArray[np.float32], recipe: Recipe, random: np.random.Generator) -> NDArray[np.float32]:
    gains = np.exp(
        random.uniform(-1, 1) * recipe.gain + random.uniform(-1, 1, len(values)) * recipe.band_gain
    )
    values *= (gains / STEPS_PER_UNIT).astype(np.float32)[:, None, None]
    if random.random() < recipe.blur_share:
        sigma = random.uniform(0.5, 1.5)
        values = np.stack([cv2.GaussianBlur(band, (0, 0), sigma) for band in values]).astype(np.float32)
    return np.minimum(values, BRIGHTEST)
