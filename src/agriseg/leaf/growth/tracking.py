"""The same leaf from one photo to the next, by overlap, position and size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

import lap
import numpy as np
from numpy.typing import NDArray

from agriseg.errors import InputError
from agriseg.leaf.growth.layouts import Layout, Points, lay_out
from agriseg.leaf.growth.series import Frame, Series

_DISTANCE_COST, _GROWTH_COST = 0.6, 0.45
"""Of moving by one leaf width, and of growing e-fold. Sharing no pixel costs 1."""
_WORST_MATCH = 2.4
"""A pair that costs more is a lost leaf and a new one."""
_SHRUNK = 0.7
_MOST_MISSED_FRAMES = 6
_MISSED_FRAME_COST = 0.08
_GOOD_FIT = 0.9
"""Above this cost per leaf, the pot may have been moved or turned."""
_MOVE_COST, _TURN_COST, _ANGLE_COST = 0.15, 0.35, 0.05
_TURNS = np.exp(1j * np.radians(np.arange(10, 360, 10)))


@dataclass
class _Track:
    """A leaf as it was last seen."""

    name: str
    points: Points
    area_px: float
    missed: int = 0


class _Earlier:
    """The tracked leaves as arrays, to be tried in many placings."""

    def __init__(self, tracks: Sequence[_Track]) -> None:
        self.points = np.concatenate([each.points for each in tracks])
        self.point_counts = np.array([len(each.points) for each in tracks])
        self.owners = np.repeat(np.arange(len(tracks)), self.point_counts)
        self.centres = np.array([each.points.mean() for each in tracks])
        self.areas_px = np.array([each.area_px for each in tracks])
        self.missed = np.array([each.missed for each in tracks])


def can_track(series: Sequence[Series]) -> bool:
    """In a table of places, the leaf numbers hold within one photo, so no row may go without its place."""
    leaves = [leaf for each in series for frame in each.frames for leaf in frame.leaves]
    unplaced = [leaf for leaf in leaves if not (leaf.mask or (leaf.centre_px and leaf.area_px))]
    if 0 < len(unplaced) < len(leaves):
        raise InputError(
            f"{unplaced[0].photo}: leaf {unplaced[0].number} has no mask, or no centre and area_px, "
            "so it cannot be followed. Fill them in, delete the row, or pass --ids-from-table."
        )
    return not unplaced


def track(series: Series) -> Series:
    """Number the leaves from 1 in the order they appear, the larger first."""
    tracks: dict[str, _Track] = {}
    frames, new_names = [], map(str, count(1))
    for frame in series.frames:
        layout = lay_out(frame.leaves)
        names = _follow(list(tracks.values()), layout) if tracks else {}
        for each in tracks.values():
            each.missed += 1
        for index in np.argsort(-layout.areas_px, kind="stable").tolist():
            name = names[index] = names.get(index) or next(new_names)
            tracks[name] = _Track(name, layout.points[index], layout.areas_px[index])
        tracks = {name: each for name, each in tracks.items() if each.missed <= _MOST_MISSED_FRAMES}
        leaves = (leaf._replace(identity=names[index]) for index, leaf in enumerate(frame.leaves))
        frames.append(Frame(frame.day, tuple(leaves)))
    return replace(series, frames=tuple(frames))


def _follow(tracks: Sequence[_Track], layout: Layout) -> dict[int, str]:
    """Name the layout's leaves that match a track. If the whole plant has moved, all tracks move along."""
    earlier, tried = _Earlier(tracks), []
    for penalty, turn, shift in _placings(earlier, layout):
        cost, pairs = _match(earlier, layout, turn, shift)
        tried.append((penalty + cost, pairs, turn, shift))
        if not penalty and cost < _GOOD_FIT:
            break
    _, pairs, turn, shift = min(tried, key=lambda each: each[0])
    for each in tracks:
        each.points = each.points * turn + shift
    return {leaf: tracks[index].name for index, leaf in pairs}


def _placings(earlier: _Earlier, layout: Layout) -> Iterator[tuple[float, complex, complex]]:
    """A penalty, turn and shift: for the leaves where they were, then moved onto the plant, then turned."""
    yield 0, 1, 0
    old = np.average(earlier.centres, weights=earlier.areas_px * (earlier.missed == 0))
    new = np.average(layout.centres, weights=layout.areas_px)
    yield _MOVE_COST, 1, new - old
    for turn in _TURNS:
        yield _TURN_COST + _ANGLE_COST * abs(turn - 1), turn, new - old * turn


def _match(
    earlier: _Earlier, layout: Layout, turn: complex, shift: complex
) -> tuple[float, list[tuple[int, int]]]:
    """The cost per leaf of a placing, and its pairs of a track and a leaf."""
    costs = _costs(earlier, layout, turn, shift) + _MISSED_FRAME_COST * earlier.missed[:, None]
    costs = np.minimum(costs, _WORST_MATCH)
    _, leaf_of, _ = lap.lapjv(costs, extend_cost=True)
    paired = np.flatnonzero(leaf_of >= 0)
    pair_costs = costs[paired, leaf_of[paired]]
    cheapest = np.sort(pair_costs)[: np.count_nonzero(earlier.missed == 0)]
    matched = paired[pair_costs < _WORST_MATCH]
    return float(cheapest.mean()), list(zip(matched.tolist(), leaf_of[matched].tolist(), strict=True))


def _costs(earlier: _Earlier, layout: Layout, turn: complex, shift: complex) -> NDArray[np.float64]:
    """For each track and each leaf: lack of overlap, distance in leaf widths, change of size."""
    before, after = earlier.areas_px[:, None], layout.areas_px
    columns = len(after) + 1  # The first is the ground.
    under = layout.ids_at(earlier.points * turn + shift)
    hits = np.bincount(earlier.owners * columns + under, minlength=len(before) * columns)
    shared = np.minimum(hits.reshape(-1, columns)[:, 1:] / earlier.point_counts[:, None] * before, after)
    overlap = shared / (before + after - shared)
    distance = np.abs(earlier.centres[:, None] * turn + shift - layout.centres) / np.sqrt(
        (before + after) / 2
    )
    costs = 1 - overlap + _DISTANCE_COST * distance + _GROWTH_COST * np.abs(np.log(after) - np.log(before))
    # A leaf that is covered or eaten shrinks within its old outline. A smaller one elsewhere is new.
    is_new = (after < _SHRUNK * before) & (shared < after / 2)
    return np.asarray(np.where(is_new, _WORST_MATCH, costs))
