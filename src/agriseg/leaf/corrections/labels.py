"""A photo's corrections as a LabelMe file, with its earlier versions for undo.

Each leaf is a shape of LabelMe's type `mask`, which keeps holes and every pixel. Until a person has checked
the whole photo, its ground and the model's own outlines are `__ignore__`, and so teach nothing.
"""

import base64
import json
import math
import os
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.labelme import outlines_in
from agriseg.datasets.names import unnumbered
from agriseg.datasets.outlines import Outline, draw
from agriseg.errors import MALFORMED, InputError
from agriseg.imagery.photo import PHOTO_SUFFIXES
from agriseg.imagery.pixels import Window
from agriseg.jobs.history import History
from agriseg.leaf.corrections.edits import Leaves
from agriseg.leaf.corrections.patches import Patch, patches_in
from agriseg.leaf.scale import Scale
from agriseg.leaf.traits import HIDDEN, LOW_CONFIDENCE

type Json = dict[str, Any]

LEAF, IGNORE = "leaf", "__ignore__"
MOST_UNDONE = 50
SHORTEST_RULER_PX = 10
_KEPT_FLAGS = (HIDDEN, LOW_CONFIDENCE)
_BY_MODEL, _UNCHECKED, _ONLY_SCALE, _THUMBNAIL = "by_model", "unchecked", "only_scale", "agriseg_photo"
_THUMBNAIL_PX, _ALIKE_LEVELS = 32, 12
_RULER = re.compile(r"scale (\S+) cm")


@dataclass(frozen=True)
class Ruler:
    """Two positions in a photo, and the true distance between them."""

    start: tuple[float, float]
    end: tuple[float, float]
    length_cm: float

    def __post_init__(self) -> None:
        if not 0 < self.length_cm < math.inf:
            raise InputError("The distance must be a number above 0.")
        if not math.dist(self.start, self.end) >= SHORTEST_RULER_PX:
            raise InputError("The two points are too close for a scale. Click two that are far apart.")

    @property
    def px_per_cm(self) -> float:
        return math.dist(self.start, self.end) / self.length_cm

    @property
    def scale(self) -> Scale:
        return Scale(f"ruler:{self.length_cm:g}cm", np.diag([1 / self.px_per_cm, 1 / self.px_per_cm, 1]))


@dataclass(frozen=True)
class Corrections:
    """With `leaves` None, the model's outlines hold. `is_checked` vouches for every leaf and the ground."""

    leaves: Leaves | None = None
    is_checked: bool = False
    ruler: Ruler | None = None


def label_paths(labels: Path, photo: Path) -> tuple[Path, Path]:
    return labels / f"{photo.stem}.json", labels / f"{photo.name}.json"


def label_path(labels: Path, photo: Path) -> Path:
    """`a.json` in `labels`, or `a.jpg.json` where another photo is called `a` too."""
    usual, own = label_paths(labels, photo)
    if own.exists():
        return own
    if usual.exists():
        named = Path(str(LabelFile(usual, photo).content().get("imagePath")).replace("\\", "/")).name
        return own if named != photo.name and (photo.parent / named).is_file() else usual
    namesakes = (other for other in photo.parent.iterdir() if other.stem.casefold() == photo.stem.casefold())
    return own if sum(other.suffix.lower() in PHOTO_SUFFIXES for other in namesakes) > 1 else usual


@dataclass(frozen=True)
class LabelFile:
    path: Path
    photo: Path

    def content(self) -> Json:
        try:
            content = json.loads(self.path.read_bytes()) if self.path.exists() else {"shapes": []}
            return {**content, "shapes": [{"label": "", **shape} for shape in content["shapes"]]}
        except MALFORMED as error:
            raise self._unreadable() from error

    def read(self, shape: tuple[int, int], thumbnail: bytes) -> Corrections:
        """Leaves may have been redrawn in LabelMe since, as polygons for instance."""
        if not self.path.exists():
            return Corrections()
        content = self.content()
        if (content.get("imageHeight"), content.get("imageWidth")) != shape:
            raise InputError(
                f"{self.path}: it was made for a photo of another size than {self.photo.name}. "
                "Put that photo back, or move this file away."
            )
        try:
            made_for = base64.b64decode(content[_THUMBNAIL]) if _THUMBNAIL in content else thumbnail
            is_other = not _are_alike(made_for, thumbnail)
            shapes = [each for each in content["shapes"] if _is_leaf(each)]
            rulers = [_ruler(each) for each in content["shapes"] if _is_ruler(each)]
            is_checked = not any(_flags(each).get(_UNCHECKED) for each in content["shapes"])
            leaves = _leaves(shapes, shape) if shapes or not _flags(content).get(_ONLY_SCALE) else None
        except (*MALFORMED, InputError) as error:
            raise self._unreadable() from error
        if is_other:
            raise InputError(
                f"{self.path}: it was made for another photo called {self.photo.name}. Put that photo back, "
                f"or move this file away. If the photo was only retouched, delete the key {_THUMBNAIL}."
            )
        return Corrections(leaves, is_checked and leaves is not None, rulers[-1] if rulers else None)

    def lesson(self) -> list[Outline]:
        """What the file teaches about leaves and ground, as `train` reads it."""
        shapes = [each for each in self.content()["shapes"] if _is_leaf(each) or each["label"] == IGNORE]
        renamed = [each if each["label"] == IGNORE else each | {"label": LEAF} for each in shapes]
        try:
            return outlines_in(renamed)
        except MALFORMED as error:
            raise self._unreadable() from error

    def write(self, corrections: Corrections, shape: tuple[int, int], thumbnail: bytes) -> None:
        """Shapes and keys that are not about leaves or the scale stay as they are."""
        earlier = self.content()
        others = [each for each in earlier["shapes"] if not _is_own(each)]
        content = {"version": "5.8.0", "imageData": None} | earlier
        content |= {
            "flags": _flags(earlier) | {_ONLY_SCALE: corrections.leaves is None},
            "shapes": [*_shapes(corrections, shape), *others],
            "imagePath": Path(os.path.relpath(self.photo, self.path.parent)).as_posix(),
            "imageHeight": shape[0],
            "imageWidth": shape[1],
            _THUMBNAIL: base64.b64encode(thumbnail).decode(),
        }
        is_empty = corrections == Corrections() and not others
        self.history.save(b"" if is_empty else json.dumps(content, indent=1).encode())

    @property
    def history(self) -> History:
        return History(self.path, self.path.parent / ".undo" / self.photo.name, MOST_UNDONE)

    def _unreadable(self) -> InputError:
        return InputError(f"{self.path}: this is not readable as LabelMe. Mend it, or move it away.")


def thumbnail_of(rgb: NDArray[np.uint8]) -> bytes:
    """Tells a photo from another by its name. Unlike a checksum, it outlasts new tags or compression."""
    small = cv2.resize(rgb, (_THUMBNAIL_PX, _THUMBNAIL_PX), interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).tobytes()


def _are_alike(one: bytes, other: bytes) -> bool:
    return all(abs(a - b) <= _ALIKE_LEVELS for a, b in zip(one, other, strict=True))


def _flags(owner: Json) -> Json:
    return dict(owner.get("flags") or {})


def _is_leaf(shape: Json) -> bool:
    label = unnumbered(str(shape["label"]).strip()).casefold()
    has_area = shape.get("shape_type") not in ("point", "points", "line", "linestrip")
    return has_area and (label == LEAF or (label == IGNORE and bool(_flags(shape).get(_BY_MODEL))))


def _is_ruler(shape: Json) -> bool:
    return shape.get("shape_type") == "line" and bool(_RULER.fullmatch(str(shape["label"])))


def _is_own(shape: Json) -> bool:
    return _is_leaf(shape) or _is_ruler(shape) or bool(_flags(shape).get(_UNCHECKED))


def _leaves(shapes: list[Json], shape: tuple[int, int]) -> Leaves:
    """Shapes that were grouped in LabelMe are one leaf, with the flags of any of them."""
    groups: dict[object, list[Json]] = defaultdict(list)
    for index, each in enumerate(shapes):
        group = each.get("group_id")
        groups[f"alone {index}" if group is None else group].append(each | {"label": LEAF})
    drawn = [(outline, group) for group in groups.values() for outline in outlines_in(group)]
    numbers = draw([outline for outline, _ in drawn], {LEAF: 1}, True, Window(0, 0, *shape)).instances
    assert numbers is not None
    leaves = []
    for number, patch in patches_in(numbers).items():
        _, group = drawn[number - 1]
        flags = frozenset(flag for flag in _KEPT_FLAGS if any(_flags(each).get(flag) for each in group))
        by_model = all(_flags(each).get(_BY_MODEL) for each in group)
        leaves.append(replace(patch, flags=flags, by_model=by_model))
    return tuple(leaf for leaf in leaves if leaf.has_extent)


def _ruler(shape: Json) -> Ruler:
    (x, y), (end_x, end_y) = shape["points"]
    return Ruler((x, y), (end_x, end_y), float(_RULER.sub(r"\1", shape["label"])))


def _shapes(corrections: Corrections, shape: tuple[int, int]) -> list[Json]:
    shapes = []
    if not corrections.is_checked:
        shapes.append(_shape(IGNORE, "rectangle", [(0, 0), shape[::-1]], {_UNCHECKED: True}))
    for leaf in corrections.leaves or ():
        row, col, height, width = leaf.window
        label = IGNORE if leaf.by_model and not corrections.is_checked else LEAF
        flags = {flag: flag in leaf.flags for flag in _KEPT_FLAGS} | {_BY_MODEL: leaf.by_model}
        corners = [(col, row), (col + width - 1, row + height - 1)]
        shapes.append(_shape(label, "mask", corners, flags) | {"mask": _encoded(leaf)})
    if ruler := corrections.ruler:
        shapes.append(_shape(f"scale {ruler.length_cm} cm", "line", [ruler.start, ruler.end], {}))
    return shapes


def _shape(label: str, kind: str, points: list[Any], flags: Json) -> Json:
    return {"label": label, "points": points, "group_id": None, "shape_type": kind, "flags": flags}


@lru_cache(maxsize=128)
def _encoded(leaf: Patch) -> str:
    png = cv2.imencode(".png", leaf.mask.view(np.uint8), [cv2.IMWRITE_PNG_BILEVEL, 1])[1]
    return base64.b64encode(png.data).decode()
