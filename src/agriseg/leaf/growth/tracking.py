"""The same leaf from one photo to the next, by overlap, position and size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import cv2
import lap
import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.mask_files import open_mask
from agriseg.datasets.names import is_number
from agriseg.errors import InputError
from agriseg.imagery.pixels import Window
from agriseg.leaf.growth.frames import Frame, Series, Sighting

Points: TypeAlias = NDArray[np.complex128]
"""Pixels of a leaf, as x + iy."""

_POINTS_PER_PLANT = 6000
_LARGEST_SIDE_PX = 16_384
_WORST_MATCH = 2.4
"""A pair that costs more is a lost leaf and a new one."""
_SHRUNK = 0.7
_MOST_MISSED_FRAMES = 6
_MISSED_FRAME_COST = 0.08
_GOOD_FIT = 0.9
"""Above this cost per leaf, the pot may have been moved or turned."""
_MOVE_COST, _TURN_COST = 0.15, 0.35
_TURNS = np.exp(1j * np.radians(np.arange(10, 360, 10)))


@dataclass(frozen=True)
class _Shape:
    points: Points
    area_px: float

    @property
    def centre(self) -> complex:
        return complex(self.points.mean())


@dataclass(frozen=True)
class _View:
    """A frame's leaves, and an image of their numbers from 1 in which a pixel is `step` pixels wide."""

    shapes: list[_Shape]
    ids: NDArray[np.int32]
    step: int


@dataclass
class _Track:
    name: str
    shape: _Shape
    missed: int = 0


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
    tracks: list[_Track] = []
    frames, count = [], 0
    for frame in series.frames:
        view = _view(frame)
        tracks = [each for each in tracks if each.missed <= _MOST_MISSED_FRAMES]
        matched = _follow(tracks, view) if tracks else {}
        for each in tracks:
            each.missed += 1
        for index in sorted(range(len(view.shapes)), key=lambda index: -view.shapes[index].area_px):
            if index not in matched:
                count += 1
                matched[index] = _Track(str(count), view.shapes[index])
                tracks.append(matched[index])
            matched[index].shape, matched[index].missed = view.shapes[index], 0
        leaves = (replace(leaf, identity=matched[index].name) for index, leaf in enumerate(frame.leaves))
        frames.append(Frame(frame.day, tuple(leaves)))
    return replace(series, frames=tuple(frames))


def _follow(tracks: Sequence[_Track], view: _View) -> dict[int, _Track]:
    """Match tracks to the view's leaves, and carry all of them along if the whole plant has moved."""
    most_pairs = min(sum(not each.missed for each in tracks), len(view.shapes))
    lowest, best = np.inf, (np.empty((0, 2), int), [each.shape for each in tracks])
    for penalty, shapes in _placings(tracks, view):
        costs = _costs(shapes, view) + _MISSED_FRAME_COST * np.array([[each.missed] for each in tracks])
        _, leaf_of, _ = lap.lapjv(np.minimum(costs, _WORST_MATCH), extend_cost=True)
        pairs = np.column_stack([np.arange(len(tracks)), leaf_of])[leaf_of >= 0]
        paired = costs[tuple(pairs.T)]
        cost = penalty + np.sort(np.minimum(paired, _WORST_MATCH))[:most_pairs].mean()
        if cost < lowest:
            lowest, best = cost, (pairs[paired < _WORST_MATCH], shapes)
        if not penalty and cost < _GOOD_FIT:
            break
    for each, shape in zip(tracks, best[1], strict=True):
        each.shape = shape
    return {leaf: tracks[index] for index, leaf in best[0].tolist()}


def _placings(tracks: Sequence[_Track], view: _View) -> Iterator[tuple[float, list[_Shape]]]:
    """The tracked leaves where they were, then moved onto the plant, then turned, each with its penalty."""
    shapes = [each.shape for each in tracks]
    yield 0, shapes
    old, new = _centre([each.shape for each in tracks if not each.missed]), _centre(view.shapes)
    for penalty, turn in [(_MOVE_COST, 1), *((_TURN_COST + 0.05 * abs(turn - 1), turn) for turn in _TURNS)]:
        yield penalty, [_Shape((shape.points - old) * turn + new, shape.area_px) for shape in shapes]


def _centre(shapes: Sequence[_Shape]) -> complex:
    return complex(
        np.average([shape.centre for shape in shapes], weights=[shape.area_px for shape in shapes])
    )


def _costs(shapes: Sequence[_Shape], view: _View) -> NDArray[np.float64]:
    """For each earlier leaf and each in view: lack of overlap, distance in leaf widths, change of size."""
    before = np.array([[shape.area_px] for shape in shapes])
    after = np.array([shape.area_px for shape in view.shapes])
    shared = np.minimum(np.array([_shares_on(shape.points, view) for shape in shapes]) * before, after)
    distance = np.abs(np.array([[s.centre] for s in shapes]) - np.array([s.centre for s in view.shapes]))
    width = np.sqrt((before + after) / 2)
    change = np.log(after / before)
    costs = 1 - shared / (before + after - shared) + 0.6 * distance / width + 0.45 * np.abs(change)
    # A leaf that is covered or eaten shrinks within its old outline. A smaller one elsewhere is new.
    return np.where((after < _SHRUNK * before) & (shared < after / 2), _WORST_MATCH, costs)


def _shares_on(points: Points, view: _View) -> NDArray[np.float64]:
    """The share of the points that lies on each leaf of the view."""
    rows, cols = (np.round(axis / view.step).astype(int) for axis in (points.imag, points.real))
    inside = (rows >= 0) & (cols >= 0) & (rows < view.ids.shape[0]) & (cols < view.ids.shape[1])
    return np.bincount(view.ids[rows[inside], cols[inside]], minlength=len(view.shapes) + 1)[1:] / len(points)


def _view(frame: Frame) -> _View:
    first = frame.leaves[0]
    if other := next((leaf.photo for leaf in frame.leaves if leaf.photo != first.photo), None):
        raise InputError(f"{first.photo} and {other} show one plant at one time. Tell them apart by camera.")
    ids = _mask_ids(frame.leaves) if first.mask else _disc_ids(frame.leaves)
    step = max(1, int(np.sqrt(np.count_nonzero(ids) / _POINTS_PER_PLANT)))
    small = np.ascontiguousarray(ids[::step, ::step])
    rows, cols = np.nonzero(small)
    shapes = []
    for number, leaf in enumerate(frame.leaves, start=1):
        points = (cols + 1j * rows)[small[rows, cols] == number] * step
        if not points.size:  # A speck that the lattice missed, or a row that someone added.
            points = np.array([complex(*leaf.centre_px or (0, 0))])
        shapes.append(_Shape(points, leaf.area_px or len(points) * step**2))
    return _View(shapes, small, step)


def _mask_ids(leaves: Sequence[Sighting]) -> NDArray[np.int32]:
    path = leaves[0].mask
    if path is None or not path.is_file():
        raise InputError(
            f"{path}: this mask is missing. Keep the table beside its masks, delete its mask column to "
            "follow leaves by position alone, or pass --ids-from-table."
        )
    mask = open_mask(path)
    numbers = np.zeros(2**16, np.int32)
    for index, leaf in enumerate(leaves, start=1):
        if mask.kind == "colour" or not is_number(leaf.number) or not 0 < int(leaf.number) < len(numbers):
            raise InputError(f"{path}: there is no leaf '{leaf.number}' in it. Pass --ids-from-table.")
        numbers[int(leaf.number)] = index
    return numbers.take(mask.read(Window(0, 0, mask.height, mask.width)), mode="clip")


def _disc_ids(leaves: Sequence[Sighting]) -> NDArray[np.int32]:
    """Without masks, each leaf is a disc of its area at its centre."""
    discs = np.array([(*(leaf.centre_px or (0, 0)), np.sqrt((leaf.area_px or 0) / np.pi)) for leaf in leaves])
    if np.abs(discs * (1, 1, 2)).max() > _LARGEST_SIDE_PX:
        raise InputError(
            f"{leaves[0].photo}: a leaf's centre or size is over the limit of {_LARGEST_SIDE_PX:,} px. "
            "Correct its row, or pass --ids-from-table."
        )
    discs = discs.clip(0).round().astype(int)
    width, height = np.minimum((discs[:, :2] + discs[:, 2:]).max(axis=0) + 1, _LARGEST_SIDE_PX)
    ids = np.zeros((height, width), np.int32)
    for index in np.argsort(-discs[:, 2]).tolist():
        x, y, radius = discs[index].tolist()
        cv2.circle(ids, (x, y), radius, (index + 1,), cv2.FILLED)
    return ids
