"""Scores on held-out tiles, at the network's own resolution."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from agriseg.imagery.pixels import Pixels, tile
from agriseg.models.card import Card
from agriseg.models.instances import split_leaves
from agriseg.models.prepare import network_input, padded
from agriseg.models.scores import best_class
from agriseg.networks.network import Network
from agriseg.scoring.confusion import Confusion, count_pairs
from agriseg.scoring.instances import symmetric_best_dice
from agriseg.training.tiles import Tile


@dataclass(frozen=True)
class Validation:
    confusion: Confusion
    sbd: float | None
    predictions: list[NDArray[np.uint8]]

    @property
    def scores(self) -> dict[str, float]:
        return {"miou": self.confusion.miou} | ({} if self.sbd is None else {"sbd": self.sbd})


def validate(network: Network, card: Card, tiles: Sequence[Tile]) -> Validation:
    network.eval()
    matrix = np.zeros((len(card.classes),) * 2, np.int64)
    predictions, dices = [], []
    for held in tiles:
        planes = _predict(network, card, held.pixels)
        predictions.append(classes := best_class(planes["logits"])[0])
        matrix += count_pairs(held.labels.classes, classes, len(card.classes))
        if "instances" in planes and held.labels.instances is not None:
            leaf = np.array([name not in card.background for name in card.classes])[classes]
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
