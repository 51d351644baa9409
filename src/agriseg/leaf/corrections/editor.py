"""One photo, open for correction. Every edit is saved, and measured by the same code as in `measure`."""

from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from agriseg.imagery.photo import open_photo
from agriseg.leaf.corrections.edits import Leaves
from agriseg.leaf.corrections.labels import Corrections, LabelFile, Ruler, thumbnail_of
from agriseg.leaf.corrections.patches import Patch, grown, neighbours_in, numbers_of, overlap, patches_in
from agriseg.leaf.overlaps import hidden_leaves
from agriseg.leaf.pyramid import Pyramid
from agriseg.leaf.references import ScaleFinder
from agriseg.leaf.scale import NoScale, Scale
from agriseg.leaf.survey import FRAME_PX, Survey, survey_photo
from agriseg.leaf.traits import CUT, HIDDEN, LOW_CONFIDENCE, Leaf, measure_leaf
from agriseg.leaf.view import View, look
from agriseg.models.model import Model


class Editor:
    """`corrections` is what the label file holds."""

    def __init__(self, labels: LabelFile, model: Model, find_scale: ScaleFinder, target: bool) -> None:
        self.labels, self._model, self._target = labels, model, target
        self.photo = open_photo(labels.photo)
        self.shape = self.photo.height, self.photo.width
        rgb, self._valid = self.photo.rgb_and_valid()
        self._thumbnail = thumbnail_of(rgb)
        self.corrections = labels.read(self.shape, self._thumbnail)
        self.pyramid = Pyramid.of(rgb)
        self._reference = find_scale(self.pyramid)
        self._rows: dict[tuple[Patch, Leaves, Ruler | None], Leaf] = {}

    @property
    def leaves(self) -> Leaves:
        return self._found if self.corrections.leaves is None else self.corrections.leaves

    @property
    def scale(self) -> Scale | NoScale:
        return self.corrections.ruler.scale if self.corrections.ruler else self._reference

    def rows(self) -> tuple[Leaf, ...]:
        """The leaves' figures. Only those that an edit can have changed are measured again."""
        if self.corrections.leaves is None and self.corrections.ruler is None:
            return self._survey.leaves
        known, self._rows = self._rows, {}
        rows: list[Leaf] = []
        for leaf, neighbours in zip(self.leaves, neighbours_in(self.leaves), strict=True):
            key = leaf, neighbours, self.corrections.ruler
            row = self._rows[key] = known.get(key) or self._measure(leaf, neighbours)
            rows.append(replace(row, leaf=len(rows) + 1))
        return tuple(rows)

    def survey(self) -> Survey:
        return Survey(self.rows(), numbers_of(self.leaves, self.shape))

    def set_leaves(self, leaves: Leaves) -> None:
        """Take the result of an edit. Around each new outline, it is judged which leaves lie under others."""
        leaves = tuple(leaf for leaf in leaves if leaf.has_extent)
        known = {id(leaf.mask) for leaf in self.leaves}
        changed = [grown(leaf.window, 1) for leaf in leaves if id(leaf.mask) not in known]
        hidden = self._hidden(leaves) if changed else set()
        judged = (
            leaf.flagged(HIDDEN, True)
            if number in hidden and any(overlap(leaf.window, window) for window in changed)
            else leaf
            for number, leaf in enumerate(leaves, start=1)
        )
        self._save(replace(self.corrections, leaves=tuple(judged)))

    def set_checked(self, is_checked: bool) -> None:
        self._save(replace(self.corrections, leaves=self.leaves, is_checked=is_checked))

    def set_ruler(self, ruler: Ruler | None) -> None:
        self._save(replace(self.corrections, ruler=ruler))

    def restore_outlines(self) -> None:
        """Go back to what the model finds."""
        self._save(Corrections(ruler=self.corrections.ruler))

    def undo(self) -> None:
        self.labels.history.undo()
        self.corrections = self.labels.read(self.shape, self._thumbnail)

    def _save(self, corrections: Corrections) -> None:
        self.labels.write(corrections, self.shape, self._thumbnail)
        self.corrections = corrections

    @cached_property
    def _survey(self) -> Survey:
        return survey_photo(
            self._model, self.pyramid, self._valid, self._reference, target=self._target, alone=True
        )

    @cached_property
    def _found(self) -> Leaves:
        """The model's leaves. Whether one is cut follows from its place, and is not stored."""
        return tuple(
            replace(patch, flags=frozenset(self._survey.leaves[number - 1].flags) - {CUT}, by_model=True)
            for number, patch in patches_in(self._survey.numbers).items()
        )

    @cached_property
    def _view(self) -> View:
        marks = self._reference.marks if isinstance(self._reference, Scale) else ()
        return look(self._model, self.pyramid, marks, alone=True)

    def _measure(self, leaf: Patch, neighbours: Leaves) -> Leaf:
        reach, view = grown(leaf.window, FRAME_PX), self._view
        verdicts = {
            CUT: overlap(reach, self.pyramid.window) != reach,
            HIDDEN: HIDDEN in leaf.flags,
            LOW_CONFIDENCE: LOW_CONFIDENCE in leaf.flags,
        }
        flags = tuple(flag for flag, applies in verdicts.items() if applies)
        if overlap(leaf.window, view.window) != leaf.window:  # The network did not look here for lesions.
            view = replace(view, lesion=None)
        return measure_leaf(0, leaf.outline(neighbours), flags, self.pyramid.full, view, self.scale)

    def _hidden(self, leaves: Leaves) -> set[int]:
        size = self._view.instances.shape[::-1]
        numbers = numbers_of(leaves, self.shape)[self._view.window.slices]
        return hidden_leaves(cv2.resize(numbers, size, interpolation=cv2.INTER_NEAREST).astype(np.int32))
