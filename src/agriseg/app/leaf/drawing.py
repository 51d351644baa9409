"""What the browser needs in order to draw a photo and its leaves."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
from nicegui import ui

from agriseg.imagery.photo import open_photo
from agriseg.leaf.corrections.editor import Editor
from agriseg.leaf.corrections.labels import Ruler
from agriseg.leaf.corrections.patches import Patch
from agriseg.leaf.scale import NoScale, Scale
from agriseg.leaf.traits import Leaf

LONGEST_SIDE_PX = 4096


@dataclass(frozen=True)
class Drawing:
    """One state of an editor, which stays as it is while the editor moves on."""

    shape: tuple[int, int]
    rows: tuple[Leaf, ...]
    paths: list[str]
    scale: Scale | NoScale
    ruler: Ruler | None
    is_corrected: bool
    is_checked: bool
    can_undo: bool

    @classmethod
    def of(cls, editor: Editor) -> Drawing:
        corrections = editor.corrections
        return cls(
            editor.shape,
            editor.rows(),
            [_path(leaf) for leaf in editor.leaves],
            editor.scale,
            corrections.ruler,
            corrections.leaves is not None,
            corrections.is_checked,
            editor.labels.history.can_undo,
        )


class Canvas(ui.element, component="canvas.js"):
    """Emits `pick` with a leaf's number or 0, `point` with [x, y], and `stroke` with a list of those."""

    def __init__(self, source: str, shape: tuple[int, int]) -> None:
        super().__init__()
        self.set(source=source, height=shape[0], width=shape[1])

    def set(self, **props: Any) -> None:
        self.props.update(props)

    def show(self, drawing: Drawing) -> None:
        leaves = [
            {
                "number": row.leaf,
                "path": path,
                "centre": [round(row.centre_x_px), round(row.centre_y_px)],
                "area": row.area_px,
                "flagged": bool(row.flags),
            }
            for row, path in zip(drawing.rows, drawing.paths, strict=True)
        ]
        marks = drawing.scale.marks if isinstance(drawing.scale, Scale) else ()
        ruler = [drawing.ruler.start, drawing.ruler.end] if drawing.ruler else []
        self.set(leaves=leaves, marks=[mark.tolist() for mark in marks], ruler=ruler)


def picture_jpeg(photo: Path) -> bytes:
    """The upright photo as it is measured. Browsers cannot show HEIC or TIFF."""
    opened = open_photo(photo)
    zoom = min(1, LONGEST_SIDE_PX / max(opened.height, opened.width))
    size = max(1, round(opened.width * zoom)), max(1, round(opened.height * zoom))
    rgb = cv2.resize(opened.rgb(min(size)), size, interpolation=cv2.INTER_AREA)
    _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 90])
    return jpeg.tobytes()


@lru_cache(maxsize=128)
def _path(leaf: Patch) -> str:
    """An SVG path through the centres of the leaf's outermost pixels, around its holes too."""
    origin = leaf.window.col, leaf.window.row
    contours, _ = cv2.findContours(
        leaf.mask.view("u1"), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=origin
    )
    rings = (cv2.approxPolyDP(contour, 0.7, True).ravel().tolist() for contour in contours)
    return "".join(f"M{' '.join(map(str, ring))}Z" for ring in rings)
