"""Connected areas of each class as polygons, whole across blocks, in bounded memory."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from agriseg.field.outlines import outlines
from agriseg.imagery.ground import Grid
from agriseg.imagery.pixels import Window
from agriseg.models.windows import Block

MAX_POLYGON_VERTICES = 400_000
"""A larger patch comes as several polygons with one patch number. This bounds the memory of joining."""
_WKB_BYTES_PER_VERTEX = 16
_NO_PIECE = -1


class Polygons(NamedTuple):
    """Finished polygons in pixels. The columns of `sums` are pixels, square metres and confidence."""

    geometries: NDArray[np.object_]
    patch_numbers: NDArray[np.int64]
    class_id: int
    sums: NDArray[np.float64]


class _Piece(NamedTuple):
    """The part of a patch in one block, and where its polygon waits on disk."""

    start: int
    size: int
    sums: NDArray[np.float64]


@dataclass
class _OpenPatch:
    class_id: int
    pieces: dict[int, _Piece] = field(default_factory=dict)


class PatchFinder:
    """Takes blocks row by row, and gives each patch once no later block can add to it.

    Pixels belong together if they share an edge. Pieces that touch a later block wait in the `shelf` file.
    """

    def __init__(self, grid: Grid, class_ids: Sequence[int], shelf: IO[bytes]) -> None:
        self._grid, self._class_ids, self._shelf = grid, class_ids, shelf
        self._open: dict[int, _OpenPatch] = {}
        self._above = np.full(grid.width, _NO_PIECE)
        self._left = np.empty(0, int)
        self._pieces_made = self._patches_made = 0

    def add(self, block: Block) -> Iterator[Polygons]:
        window = block.window
        top, bottom = np.full((2, window.width), _NO_PIECE)
        left, right = np.full((2, window.height), _NO_PIECE)
        for class_id in self._class_ids:
            mask = block.classes == class_id
            if not mask.any():
                continue
            count, found = cv2.connectedComponents(mask.view(np.uint8), connectivity=4, ltype=cv2.CV_32S)
            labels = np.asarray(found, np.int32)
            geometries, sums = outlines(labels, window.row, window.col), self._sums(block, mask, labels)
            borders = labels[0], labels[-1], labels[:, 0], labels[:, -1]
            pieces = np.full(count, _NO_PIECE)
            for label in self._on_seams(window, borders):
                pieces[label] = self._shelve(class_id, geometries[label - 1], sums[label - 1])
            for side, border in zip((top, bottom, left, right), borders, strict=True):
                np.maximum(side, pieces[border], out=side)
            whole = np.flatnonzero(pieces[1:] == _NO_PIECE)
            if whole.size:
                yield Polygons(geometries[whole], self._new_numbers(whole.size), class_id, sums[whole])
        self._join(self._above[window.slices[1]], top)
        if window.col:
            self._join(self._left, left)
        self._above[window.slices[1]], self._left = bottom, right
        if window.col + window.width == self._grid.width:
            yield from self._finish_row(is_last=window.row + window.height == self._grid.height)

    def _sums(self, block: Block, mask: NDArray[np.bool_], labels: NDArray[np.int32]) -> NDArray[np.float64]:
        chosen = np.flatnonzero(mask)
        owners = labels.ravel()[chosen] - 1
        row_areas = self._grid.row_areas_m2(block.window)
        areas = np.full(chosen.size, np.nan) if row_areas is None else row_areas[chosen // mask.shape[1]]
        weights = None, areas, block.confidence.ravel()[chosen]
        return np.column_stack([np.bincount(owners, each) for each in weights])

    def _on_seams(self, window: Window, borders: Sequence[NDArray[np.int32]]) -> list[int]:
        """The labels that touch another block."""
        rows, cols = window.slices
        is_seam = rows.start > 0, rows.stop < self._grid.height, cols.start > 0, cols.stop < self._grid.width
        touching = {
            label
            for border, seam in zip(borders, is_seam, strict=True)
            if seam
            for label in np.unique(border).tolist()
        }
        return sorted(touching - {0})

    def _shelve(self, class_id: int, geometry: Any, sums: NDArray[np.float64]) -> int:
        start = self._shelf.seek(0, os.SEEK_END)
        piece = _Piece(start, self._shelf.write(shapely.to_wkb(geometry)), sums.copy())
        self._pieces_made += 1
        self._open[self._pieces_made] = _OpenPatch(class_id, {self._pieces_made: piece})
        return self._pieces_made

    def _join(self, earlier: NDArray[Any], later: NDArray[Any]) -> None:
        """Merge the patches that face each other across a seam."""
        facing = (earlier != _NO_PIECE) & (later != _NO_PIECE)
        for pair in set(zip(earlier[facing].tolist(), later[facing].tolist(), strict=True)):
            small, large = sorted((self._open[piece] for piece in pair), key=lambda patch: len(patch.pieces))
            if small is not large and small.class_id == large.class_id:
                large.pieces |= small.pieces
                self._open.update(dict.fromkeys(small.pieces, large))

    def _finish_row(self, is_last: bool) -> Iterator[Polygons]:
        reaching_down = set() if is_last else set(self._above.tolist()) - {_NO_PIECE}
        growing = {id(self._open[piece]) for piece in reaching_down}
        finished = {id(patch): patch for patch in self._open.values() if id(patch) not in growing}
        self._open = {piece: patch for piece, patch in self._open.items() if id(patch) in growing}
        for patch in finished.values():
            number = self._new_numbers(1)
            for pieces in _affordable_runs([piece for _, piece in sorted(patch.pieces.items())]):
                yield self._assemble(pieces, number, patch.class_id)

    def _assemble(self, pieces: list[_Piece], number: NDArray[np.int64], class_id: int) -> Polygons:
        stored = []
        for piece in pieces:
            self._shelf.seek(piece.start)
            stored.append(self._shelf.read(piece.size))
        parts, sums = shapely.from_wkb(stored), np.array([piece.sums for piece in pieces])
        joined, owners = _dissolve(parts)
        totals = np.zeros((len(joined), sums.shape[1]))
        np.add.at(totals, owners, sums)
        return Polygons(joined, np.repeat(number, len(joined)), class_id, totals)

    def _new_numbers(self, count: int) -> NDArray[np.int64]:
        self._patches_made += count
        return np.arange(self._patches_made - count, self._patches_made, dtype=np.int64) + 1


def _dissolve(parts: NDArray[np.object_]) -> tuple[NDArray[np.object_], NDArray[np.intp]]:
    """The polygons that pieces make together, and which of them each piece went into.

    There is more than one only where an oversized patch's pieces are linked through another run.
    """
    owners = np.zeros(len(parts), np.intp)
    if len(parts) == 1:
        return parts, owners
    # No hole reaches a seam, so the slow overlay needs only the shells.
    rings, ring_parts = shapely.get_rings(parts, return_index=True)
    is_hole = np.diff(ring_parts, prepend=-1) == 0
    filled = shapely.polygons(rings[~is_hole])
    joined = shapely.get_parts(shapely.union_all(filled))
    if len(joined) > 1:
        found, members = shapely.STRtree(shapely.point_on_surface(filled)).query(joined, "contains")
        owners[members] = found
    outer_rings, outer_owners = shapely.get_rings(joined, return_index=True)
    ring_owners = np.concatenate([outer_owners, owners[ring_parts[is_hole]]])
    order = np.argsort(ring_owners, kind="stable")
    all_rings = np.concatenate([outer_rings, rings[is_hole]])
    return shapely.polygons(all_rings[order], indices=ring_owners[order]), owners


def _affordable_runs(pieces: list[_Piece]) -> Iterator[list[_Piece]]:
    run: list[_Piece] = []
    size = 0
    for piece in pieces:
        if run and size + piece.size > MAX_POLYGON_VERTICES * _WKB_BYTES_PER_VERTEX:
            yield run
            run, size = [], 0
        run.append(piece)
        size += piece.size
    yield run
