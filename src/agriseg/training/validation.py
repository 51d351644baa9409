"""Scores on held-out tiles, at the network's own resolution."""

import math
from collections.abc import Sequence
from contextlib import closing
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
from agriseg.training.team import Team
from agriseg.training.tiles import Tile, TileReader

MOST_PIXELS, MOST_MACS = 7e6, 300e9
MOST_PIXELS_ON_GPU, MOST_MACS_ON_GPU = 40e6, 30e12
SCORE_NAMES = {"miou": "mIoU", "sbd": "SBD"}


@dataclass(frozen=True)
class Validation:
    confusion: Confusion
    sbd: float | None
    predictions: list[NDArray[np.uint8]]

    @property
    def scores(self) -> dict[str, float]:
        return {"miou": self.confusion.miou} | ({} if self.sbd is None else {"sbd": self.sbd})


def read_held_out(
    reader: TileReader, regions: Sequence[Region], macs_per_pixel: float, *, on_gpu: bool
) -> list[Tile]:
    """As many validation tiles as are scored in a few seconds, from all over the held-out part."""
    most_pixels, most_macs = (MOST_PIXELS_ON_GPU, MOST_MACS_ON_GPU) if on_gpu else (MOST_PIXELS, MOST_MACS)
    most_pixels = min(most_pixels, most_macs / max(macs_per_pixel, 1))
    shuffled = [regions[index] for index in np.random.default_rng(0).permutation(len(regions)).tolist()]
    if not reader.card.photo_side_px:
        shuffled = [_top_left(region, math.isqrt(int(most_pixels))) for region in shuffled]
    tiles, pixels = [], 0
    with closing(reader.read_each(shuffled)) as candidates:
        for held in candidates:
            if held.class_pixels.any():
                tiles.append(held)
                pixels += held.valid.size
            if pixels >= 0.8 * most_pixels:
                break
    return tiles


def _top_left(region: Region, side_px: int) -> Region:
    row, col, height, width = region.window
    return replace(region, window=Window(row, col, min(height, side_px), min(width, side_px)))


def validate(
    network: Network, card: Card, tiles: Sequence[Tile], place: torch.device, team: Team
) -> Validation:
    """Each tile is scored once, by one process and in 32 bits, and every process gets the whole result."""
    network.eval()
    shares = team.gather([_score(network, card, held, place) for held in tiles[team.rank :: team.size]])
    network.train()
    scored = [shares[index % team.size][index // team.size] for index in range(len(tiles))]
    predictions, matrices, dices = zip(*scored, strict=True)
    known = [dice for dice in dices if dice is not None]
    confusion = Confusion(card.classes, np.sum(matrices, 0))
    return Validation(confusion, float(np.mean(known)) if known else None, list(predictions))


def _score(
    network: Network, card: Card, held: Tile, place: torch.device
) -> tuple[NDArray[np.uint8], NDArray[np.int64], float | None]:
    planes = _predict(network, card, held.pixels, place)
    classes, dice = best_class(planes["logits"])[0], None
    if "instances" in planes and held.labels.instances is not None:
        leaves = split_leaves(~card.is_background[classes], planes["instances"])
        dice = symmetric_best_dice(leaves, held.labels.instances)
    return classes, count_pairs(held.labels.classes, classes, len(card.classes)), dice


@torch.no_grad()
def _predict(
    network: Network, card: Card, pixels: Pixels, place: torch.device
) -> dict[str, NDArray[np.float32]]:
    height, width = pixels.valid.shape
    in_windows = card.fixed_window and not card.photo_side_px
    size = padded((height, width), card.window_px if in_windows else card.size_multiple)
    image = torch.from_numpy(network_input(pixels, card.bands, size))[None].to(place)
    planes = {name: np.empty((count, *size), np.float32) for name, count in network.task.planes.items()}
    for window in tile(*size, card.window_px if in_windows else max(size)):
        rows, cols = window.slices
        outputs = network(image[:, :, rows, cols].contiguous(memory_format=torch.channels_last))
        for name, plane in planes.items():
            plane[:, rows, cols] = outputs[name][0].cpu().numpy()
    return {name: plane[:, :height, :width] for name, plane in planes.items()}
