"""LabelMe JSON: one file per image, which may hold the image too."""

import base64
import io
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from agriseg.datasets.annotations import Annotated, Annotations, label_text
from agriseg.datasets.images import Folder
from agriseg.datasets.layout import File
from agriseg.datasets.mask_files import runs
from agriseg.datasets.outlines import Outline
from agriseg.datasets.pieces import Piece, Runs, ellipse, rectangle, ring
from agriseg.errors import MALFORMED, InputError
from agriseg.imagery.bands import RGB
from agriseg.imagery.pixels import ArrayImagery, Pixels, Window

_WITHOUT_AREA = ("point", "points", "line", "linestrip")


def read_labelme(folder: Folder, file: File, content: Mapping[str, Any], found: Annotations) -> None:
    outlines = outlines_in(content["shapes"])
    if lines := sum(_kind(shape) in _WITHOUT_AREA for shape in content["shapes"]):
        found.passed_over["point(s) or line(s) have no area and are left out"] += lines
    # The file's own name is trusted first: `imagePath` goes stale when files are renamed.
    image = folder.image_called(file.name, file)
    if image is None and not content.get("imageData"):
        image = folder.image_called(content.get("imagePath") or "", file)
    found.images.append(
        Annotated(
            file.name,
            file,
            image,
            (int(content["imageHeight"]), int(content["imageWidth"])) if content.get("imageHeight") else None,
            outlines,
            embedded=partial(_embedded_image, file.path, folder.gsd_m) if content.get("imageData") else None,
        )
    )


def outlines_in(shapes: Sequence[Mapping[str, Any]]) -> list[Outline]:
    """The shapes that have area. Those of one label and group are one outline."""
    objects: dict[tuple[str, object], list[Piece]] = defaultdict(list)
    for index, shape in enumerate(shapes):
        if _kind(shape) not in _WITHOUT_AREA:
            group = shape.get("group_id")
            key = label_text(shape["label"]), f"alone {index}" if group is None else group
            objects[key].append(_piece(shape))
    return [Outline(label, tuple(pieces)) for (label, _), pieces in objects.items()]


def _kind(shape: Mapping[str, Any]) -> str:
    return str(shape.get("shape_type") or "polygon").strip().lower()


def _piece(shape: Mapping[str, Any]) -> Piece:
    kind, points = _kind(shape), ring(shape["points"])
    if kind in ("polygon", "oriented_rectangle", "rotation", "quadrilateral"):
        return points
    if kind == "rectangle":
        return rectangle(*points.min(axis=0), *points.max(axis=0))
    if kind == "circle":
        radius = float(np.linalg.norm(points[1] - points[0]))
        return ellipse(points[0, 0], points[0, 1], radius, radius)
    if kind == "mask":
        bitmap = np.asarray(_decode(shape["mask"]).convert("L")) > 0
        values, lengths = runs(bitmap)
        box = Window(int(points[0, 1]), int(points[0, 0]), *bitmap.shape)
        return Runs(box, np.pad(lengths, (1, 0)) if values[0] else lengths)
    raise ValueError(f"a shape has the unknown type '{kind}'")


def _decode(text: str) -> Image.Image:
    try:
        return Image.open(io.BytesIO(base64.b64decode(text)), formats=["JPEG", "PNG"])
    except Image.DecompressionBombError as error:
        raise ValueError("a picture in it is too large") from error


def _embedded_image(path: Path, gsd_m: float | None) -> ArrayImagery:
    try:
        image = _decode(json.loads(path.read_bytes())["imageData"])
        ImageOps.exif_transpose(image, in_place=True)
        rgb = np.asarray(image.convert("RGB"))
    except MALFORMED as error:
        raise InputError(
            f"{path}: the image inside it is damaged. Put the photo beside this file."
        ) from error
    return ArrayImagery(path, RGB, Pixels(np.moveaxis(rgb, 2, 0), np.ones(rgb.shape[:2], bool)), gsd_m)
