"""Scores on held-out tiles, at the network's own resolution."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from agriseg.datasets.sample import Region
from agriseg.imagery.pixels import Pixels, Window, tile
from agriseg.models.card import Card
from agriseg.models.instances import split_leaves
from agriseg.models.prepare import network_input, padded
from agriseg.models.scores import best_class
from agriseg.networks.network import Network
from agriseg.scoring.confusion import Confusion, count_pairs
from agriseg.scoring.instances import symmetric_best_dice
from agriseg.training.tiles import Tile, TileReader

MOST_PIXELS = 7e6
MOST_MACS = 300e9


@dataclass(frozen=True)
class Validation:
    confusion: Confusion
    sbd: float | None
    predictions: list[NDArray[np.uint8]]

    @property
    def scores(self) -> dict[str, float]:
        return {"miou": self.confusion.miou} | ({} if self.sbd is None else {"sbd": self.sbd})


def read_held_out(reader: TileReader, regions: Sequence[Region], macs_per_pixel: float) -> list[Tile]:
    """As many validation tiles as are scored in a few seconds, from all over the held-out part."""
    most_pixels = min(MOST_PIXELS, MOST_MACS / macs_per_pixel)
    side = math.isqrt(int(most_pixels))
    tiles: list[Tile] = []
    for index in np.random.default_rng(0).permutation(len(regions)):
        region = regions[index]
        if not reader.card.photo_side_px:
            row, col, height, width = region.window
            region = replace(region, window=Window(row, col, min(height, side), min(width, side)))
        if (held := reader.read(region)).class_pixels.any():
            tiles.append(held)
        if sum(held.valid.size for held in tiles) >= 0.8 * most_pixels:
            break
    return tiles


def validate(network: Network, card: Card, tiles: Sequence[Tile]) -> Validation:
    network.eval()
    matrix = np.zeros((len(card.classes),) * 2, np.int64)
    predictions, dices = [], []
    for held in tiles:
        planes = _predict(network, card, held.pixels)
        predictions.append(classes := best_class(planes["logits"])[0])
        matrix += count_pairs(held.labels.classes, classes, len(card.classes))
        if "instances" in planes and held.labels.instances is not None:
            leaf = ~card.is_background[classes]
            dices.append(symmetric_best_dice(split_leaves(leaf, planes["instances"]), held.labels.instances))
    network.train()
    return Validation(Confusion(card.classes, matrix), float(np.mean(dices)) if dices else None, predictions)


@torch.no_grad()
def _predict(network: Network, card: Card, pixels: Pixels) -> dict[str, NDArray[np.float32]]:
    shape = height, width = pixels.valid.shape
    in_windows = card.fixed_window and not card.photo_side_px
    size = padded((height, width), card.window_px if in_windows else card.size_multiple)
    image = torch.from_numpy(network_input(pixels, card.bands, size))[None]
    planes = {name: np.empty((count, *size), np.float32) for name, count in network.task.planes.items()}
    for window in tile(*size, card.window_px if in_windows else max(size)):
        rows, cols = window.slices
        for name, output in network(
            image[:, :, rows, cols].contiguous(memory_format=torch.channels_last)
        ).items():
            planes[name][:, rows, cols] = output[0].numpy()
    return {name: plane[:, : shape[0], : shape[1]] for name, plane in planes.items()}
