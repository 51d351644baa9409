"""Training batches: class-aware crops, augmented as they are cut."""

import math
from collections.abc import Iterable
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
from agriseg.training.recipe import Recipe
from agriseg.training.tiles import STEPS_PER_UNIT, Pool, Tile

Crop = dict[str, NDArray[Any]]
WHOLE_VIEW_SHARE = 0.55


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
    size = (recipe.crop_px, recipe.crop_px)
    # Which leaf is the main one shows only in the whole photo.
    whole = "target" in card.outputs and tile.is_contested and random.random() < WHOLE_VIEW_SHARE
    to_tile = _placement(tile.valid.shape, spot, recipe, random, whole=whole)

    def cut(plane: NDArray[Any], outside: int, method: int = cv2.INTER_NEAREST) -> NDArray[Any]:
        border = cv2.BORDER_CONSTANT if method == cv2.INTER_NEAREST else cv2.BORDER_REPLICATE
        flags = method | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(plane, to_tile, size, flags=flags, borderMode=border, borderValue=outside)

    bands = [cv2.GaussianBlur(band, (3, 3), 0.6) for band in tile.values] if whole else tile.values
    values = np.stack([cut(band, 0, cv2.INTER_LINEAR) for band in bands]).astype(np.float32)
    valid = cut(tile.valid.view(np.uint8), 0) > 0
    pixels = recolour(Pixels(_relight(values, recipe, random), valid), card.bands, recipe, random)
    image = network_input(pixels, card.bands, size)
    present = np.array(
        [b not in card.optional_bands or random.random() >= recipe.band_dropout for b in card.bands]
    )
    image[~present] = 0
    classes = cut(tile.labels.classes, NODATA)
    crop = {"image": image, "present": present.astype(np.float32), "classes": classes}
    if tile.ground is not None:
        crop["ground"] = np.where(valid & (classes == NODATA), cut(tile.ground.view(np.uint8), 0), NODATA)
        crop["is_background"] = card.is_background
    if "instances" in card.outputs:
        ids = tile.labels.instances
        leaves = np.zeros(size, np.uint16) if ids is None else cut(ids.astype(np.uint16), 0)
        crop["instances"], crop["instance_weights"] = instance_truth(leaves, valid & (classes == NODATA))
    if "target" in card.outputs:
        target = tile.labels.target if whole or not tile.is_contested else None
        crop["target"] = (
            np.full(size, NODATA, np.uint8) if target is None else cut(target.view(np.uint8), NODATA)
        )
    return crop


def _placement(
    shape: tuple[int, ...], spot: NDArray[Any], recipe: Recipe, random: np.random.Generator, *, whole: bool
) -> NDArray[np.float64]:
    """The affine map from a crop's (x, y) to the tile's: near `spot`, and within the tile where it fits."""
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
        scale = 1 / random.uniform(*recipe.magnification)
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
