"""The editor's tools, and the edits that clicks on the photo make."""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agriseg.errors import InputError
from agriseg.leaf.corrections import edits
from agriseg.leaf.corrections.clicks import leaves_at
from agriseg.leaf.corrections.editor import Editor
from agriseg.leaf.corrections.patches import Patch
from agriseg.leaf.scale import Points

type Edit = Callable[[Editor], object]


class Tool(NamedTuple):
    icon: str
    gesture: str
    hint: str


TOOLS = {
    "select": Tool("near_me", "pick", "Click a leaf or its row to select it. Scroll to zoom, drag to move."),
    "add": Tool("auto_fix_high", "point", "Click the middle of a leaf to outline it."),
    "draw": Tool(
        "gesture", "area", "Drag around a leaf, or click along its edge and end on the first point."
    ),
    "erase": Tool("content_cut", "area", "Drag around what is not leaf, such as a stalk or a hole."),
    "split": Tool("call_split", "line", "Drag a line right across, where two leaves meet."),
    "merge": Tool("merge", "pick", "Click one piece of a leaf, then another."),
    "scale": Tool("straighten", "line", "Click two points whose distance you know, such as a ruler's ends."),
}


def stroke_edit(tool: str, points: Points) -> Edit:
    def edit(editor: Editor) -> None:
        if tool == "split":
            editor.set_leaves(edits.split(editor.leaves, points))
        else:
            change = edits.add if tool == "draw" else edits.erase
            editor.set_leaves(change(editor.leaves, edits.enclosed(points, editor.shape)))

    return edit


class Click:
    """SAM's answers to a click. The first use adds the likeliest leaf, and each later one the next."""

    def __init__(
        self, point: tuple[float, float], logits: NDArray[np.float32], scores: NDArray[np.float32]
    ) -> None:
        self._answers = point, logits, scores
        self._before: edits.Leaves | None = None
        self._tried = 0

    def __call__(self, editor: Editor) -> None:
        leaf = self._answer(editor)
        if leaf is None and self._tried > 1:  # After the last, the first comes again.
            self._tried = 0
            leaf = self._answer(editor)
        if leaf is None:
            missing = "No other leaf" if self._tried else "No leaf"
            raise InputError(f"{missing} was found there. Click elsewhere on it, or use Draw.")
        if self._before is None:
            self._before = editor.leaves
        self._tried += 1
        editor.set_leaves(edits.add(self._before, leaf))

    def _answer(self, editor: Editor) -> Patch | None:
        return next(islice(leaves_at(editor.pyramid, *self._answers), self._tried, None), None)
