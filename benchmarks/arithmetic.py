"""How near a job comes to this machine's limit for multiplying float32 matrices."""

import timeit
from functools import cache, partial
from operator import matmul

import numpy as np
import torch

from agriseg import load_model
from agriseg.imagery.open import open_imagery
from agriseg.imagery.pixels import tile
from agriseg.models.prepare import ground_shrink
from agriseg.training.costs import macs_per_pixel
from agriseg.training.export import load_network

SIDE = 2048


@cache
def limit():
    """Multiply-adds a second on all cores, by NumPy or PyTorch, whichever is faster."""
    matrices = np.ones((SIDE, SIDE), np.float32), torch.ones(SIDE, SIDE)
    runs = [partial(matmul, matrix, matrix) for matrix in matrices]
    return SIDE**3 / min(min(timeit.repeat(run, number=1, repeat=8)) for run in runs)


def share_of_limit(macs, seconds):
    return f"{macs / seconds / limit():.0%}"


def folded_macs_per_pixel(network):
    network.fold()
    return macs_per_pixel(network)


def mosaic_macs(model, mosaic, architecture=None):
    """The least that the network must do: each imaged pixel once, with no overlap."""
    model, imagery = load_model(model), open_imagery(mosaic)
    windows = tile(imagery.height, imagery.width, 2048)
    imaged = sum(np.count_nonzero(imagery.read(window, imagery.bands[:1]).valid) for window in windows)
    seen = imaged / np.prod(ground_shrink(model.card, imagery))
    imagery.close()
    return seen * folded_macs_per_pixel(load_network(model, architecture))


def photo_macs(model):
    """One look at one photo."""
    model = load_model(model)
    return model.card.photo_side_px**2 * folded_macs_per_pixel(load_network(model))
