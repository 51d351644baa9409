"""Which of a photo's own pixels are leaf tissue.

The network's outline is only as fine as its cells. Near it, each pixel's colour gets a vote, worth up to
a few cells of distance where leaf and ground differ clearly and nothing where they do not. On a plain
ground, colour also opens holes and gaps that the network passed over.
"""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from agriseg.imagery.pixels import Window
from agriseg.leaf.colours import Colours, Discriminant, Floats, nearby_colours
from agriseg.leaf.pyramid import Pyramid
from agriseg.leaf.view import View

GROUND, TISSUE, PALE = 0, 1, 2
"""A pale pixel is leaf to the network, and in colour neither leaf nor ground: a glint, or a hole's rim."""

MARGIN_CELLS = 10
"""Beyond this distance from the network's outline, colour has no say."""
TILE_SAMPLES = 4
"""Colours are learned for square tiles with so many samples a side, about one to a cell."""
REACH_CELLS = 3.0
"""How far colour can move an outline of which the network is sure."""
SEPARATION_RANGE = (2.0, 5.5)
"""Between these separations of the colours, their vote grows from nothing to its full reach."""
LOGITS_PER_CELL = 2.0
VOTE_STEEPNESS = 8.0
STRANGENESS = 12.0
"""The squared distance from every mixture of leaf and ground at which a colour's vote is halved."""
PLAIN_ROUGHNESS, PLAIN_SEPARATION = 0.25, 3.0
"""Colour opens holes only on a ground that is smoother than the first, and separated beyond the second."""
GROUND_LIKE = 0.25
"""A pixel with less of the leaf's colour than this shows the ground, and is not merely pale."""
SLIP_SHARES = (0.45, 0.6)
"""A leaf sample with less of the leaf's colour than the first is a slip, as is ground above the second."""
HOLE_SUSPECT_SHARE = 0.75
"""A sample with less of the leaf's colour than this may hold a pinhole."""
_LEVELS_PER_CELL = 16
"""Depths are enlarged as bytes, in which 127.5 is the network's outline."""
_BATCH_PX = 1 << 16


@dataclass(frozen=True)
class Tissue:
    """GROUND, TISSUE or PALE for each pixel of a window of the photo, and the cells that can hold tissue."""

    window: Window
    states: NDArray[np.uint8]
    cells: NDArray[np.bool_]

    def within(self, window: Window) -> NDArray[np.uint8]:
        return self.states[
            Window(window.row - self.window.row, window.col - self.window.col, *window[2:]).slices
        ]


@dataclass(frozen=True)
class _Tiles:
    """The tiles in which colour has a say: their places in the grid, and what decides each."""

    rows: NDArray[np.intp]
    cols: NDArray[np.intp]
    discriminant: Discriminant
    reach: Floats
    may_open: NDArray[np.bool_]


def find_tissue(photo: Pyramid, view: View) -> Tissue:
    """Decide every pixel around the leaves in `view`, which must hold some."""
    window = view.around(view.leaves_box, MARGIN_CELLS + 2)
    depth = _depth(view)
    levels = view.enlarge((np.ceil(depth * _LEVELS_PER_CELL) + 127).astype(np.uint8), window)
    states = (levels > 127).view(np.uint8)
    step = max(1, math.ceil(view.cell_px - 0.3))
    size = TILE_SAMPLES * step
    if min(window[2:]) >= size and (tiles := _doubtful_tiles(photo, view, depth, window, step)):
        _vote(photo.full[window.slices], levels, states, tiles, size)
    return Tissue(window, states, depth > -REACH_CELLS)


def _depth(view: View) -> Floats:
    """How deep in a leaf each cell lies, in cells; negative outside, and less where the network is unsure."""
    leaf = view.instances > 0
    inside, outside = (cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, 3) for side in (leaf, ~leaf))
    probability = view.leaf_probability.clip(1e-7, 1 - 1e-7)
    sureness = np.abs(np.log(probability / (1 - probability))) / LOGITS_PER_CELL
    # However unsure the network is, the doubt ends with the margin.
    sureness = np.maximum(sureness, np.maximum(inside, outside) * (REACH_CELLS / MARGIN_CELLS))
    sureness = sureness.clip(max=127 / _LEVELS_PER_CELL)
    return np.asarray(np.minimum(sureness, inside) - np.minimum(sureness, outside), np.float32)


def _doubtful_tiles(photo: Pyramid, view: View, depth: Floats, window: Window, step: int) -> _Tiles | None:
    middle = step // 2
    single = photo.full[window.slices][middle::step, middle::step]
    grid = math.ceil(window.height / (TILE_SAMPLES * step)), math.ceil(window.width / (TILE_SAMPLES * step))
    samples = _by_tile(single, grid).astype(np.float32)
    depths = _by_tile(view.enlarge(depth, window, step), grid)
    is_leaf, is_ground = depths > 0.5, depths < -1
    if not (is_leaf.any() and is_ground.any()):
        return None
    # A first estimate finds the network's slips, which would blur the two colours into each other.
    share = nearby_colours(samples, is_leaf, is_ground, grid).leaf_share(samples)
    is_leaf, is_ground = is_leaf & (share > SLIP_SHARES[0]), is_ground & (share < SLIP_SHARES[1])
    colours = nearby_colours(samples, is_leaf, is_ground, grid)

    on_edge = (np.abs(depths) < REACH_CELLS + 0.5).any(axis=1)
    may_open = _may_hold_holes(photo, window, step, colours, grid) & (depths > 0).any(axis=1)
    chosen = on_edge | may_open
    discriminant = colours[chosen].discriminant()
    reach = np.interp(discriminant.separation, SEPARATION_RANGE, (0, REACH_CELLS)).astype(np.float32)
    may_open = may_open[chosen] & (discriminant.separation > PLAIN_SEPARATION)
    useful = np.flatnonzero(may_open | (np.abs(depths[chosen]).min(axis=1) < 1.3 * reach))
    rows, cols = np.divmod(np.flatnonzero(chosen)[useful], grid[1])
    return _Tiles(rows, cols, discriminant[useful], reach[useful], may_open[useful])


def _may_hold_holes(
    photo: Pyramid, window: Window, step: int, colours: Colours, grid: tuple[int, int]
) -> NDArray[np.bool_]:
    """Tiles on a plain ground where some of it may show through. Averaged samples miss no pinhole."""
    size = math.ceil(window.width / step), math.ceil(window.height / step)
    averaged = cv2.resize(photo.crop(window, step), size, interpolation=cv2.INTER_AREA)
    lightened = (
        colours.leaf_share(_by_tile(averaged, grid).astype(np.float32)).min(axis=1) < HOLE_SUSPECT_SHARE
    )
    lightened = cv2.dilate(lightened.reshape(grid).view(np.uint8), np.ones((3, 3), np.uint8)).ravel() > 0
    return np.asarray(lightened & (colours.ground_roughness < PLAIN_ROUGHNESS))


def _by_tile(samples: NDArray[Any], grid: tuple[int, int]) -> NDArray[Any]:
    """Regroup a map of samples (h, w, ...) as (tiles, samples in a tile, ...)."""
    below, right = (TILE_SAMPLES * tiles - side for tiles, side in zip(grid, samples.shape, strict=False))
    padded = cv2.copyMakeBorder(samples, 0, below, 0, right, cv2.BORDER_REPLICATE)
    blocks = padded.reshape(grid[0], TILE_SAMPLES, grid[1], -1).swapaxes(1, 2)
    return blocks.reshape(grid[0] * grid[1], TILE_SAMPLES**2, *samples.shape[2:])


def _vote(
    rgb: NDArray[np.uint8], levels: NDArray[np.uint8], states: NDArray[np.uint8], tiles: _Tiles, size: int
) -> None:
    """Decide the tiles' pixels in `states`, a cache-sized batch at a time."""
    colours_at = sliding_window_view(rgb, (size, size, 3))[:, :, 0]
    levels_at = sliding_window_view(levels, (size, size))
    states_at = sliding_window_view(states, (size, size), writeable=True)
    tops = np.minimum(tiles.rows * size, rgb.shape[0] - size)
    lefts = np.minimum(tiles.cols * size, rgb.shape[1] - size)
    for batch in np.array_split(np.arange(len(tops)), len(tops) * size**2 // _BATCH_PX + 1):
        places, flat = (tops[batch], lefts[batch]), (len(batch), size**2)
        share, strangeness = tiles.discriminant[batch].judge(colours_at[places].reshape(*flat, 3))
        depth = (levels_at[places].reshape(flat) - np.float32(127.5)) / _LEVELS_PER_CELL
        vote = np.clip(VOTE_STEEPNESS * (share - 0.5), -1, 1) / (1 + (strangeness / STRANGENESS) ** 2)
        tissue = depth + tiles.reach[batch, None] * vote > 0
        familiar = strangeness < STRANGENESS
        tissue &= ~(tiles.may_open[batch, None] & (share < 0.5) & familiar)
        pale = ~tissue & (depth > 0) & ~((share < GROUND_LIKE) & familiar)
        states_at[places] = (tissue + PALE * pale.view(np.uint8)).reshape(-1, size, size)
