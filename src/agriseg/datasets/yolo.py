"""YOLO segmentation labels: one text file per image, one object per line, in shares of the image's size."""

from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import replace

import numpy as np

from agriseg.datasets.annotations import ONLY_A_BOX, Annotated, Annotations
from agriseg.datasets.class_lists import NAME_FILES
from agriseg.datasets.images import Folder
from agriseg.datasets.layout import File, pair
from agriseg.datasets.names import UNOUTLINED, is_ground, is_number, read_text
from agriseg.datasets.outlines import Outline
from agriseg.datasets.pieces import rectangle, ring
from agriseg.errors import InputError

_FARTHEST_SHARE = 1.0
"""From the image's centre, so that corners may lie a little outside it."""


def read_yolo(folder: Folder) -> Annotations:
    found = Annotations("YOLO polygons")
    texts = [f for f in folder.files if f.suffix == ".txt" and f.path.name.lower() not in NAME_FILES]
    images = {text: image for image, text in pair(folder.images, texts).items()}
    for file in (text for text in texts if text in images or (images and text.role == "label")):
        with found.parsing(file):
            size = 1, 1
            if file in images:
                with closing(folder.open_image(images[file])) as image:
                    size = image.width, image.height
            lines = enumerate(read_text(file.path).splitlines(), start=1)
            outlines = [_outline(file, number, line, size, found) for number, line in lines if line.strip()]
            found.images.append(Annotated(file.name, file, images.get(file), None, outlines))
    used = {int(o.label) for each in found.images for o in each.outlines if o.label != UNOUTLINED}
    names = _names(folder, used)
    found.listed = list(names.values())
    found.images = [_named(each, names) for each in found.images]
    return found


def _outline(file: File, number: int, line: str, size: tuple[int, int], found: Annotations) -> Outline:
    label, *rest = line.split()
    shares = np.array(rest, float)
    if not is_number(label) or len(rest) < 4 or not np.abs(shares - 0.5).max() < _FARTHEST_SHARE:
        raise InputError(
            f"{file.path}: line {number} is not a class number followed by x y pairs from 0 to 1. "
            "Export the labels again for YOLO segmentation."
        )
    if len(rest) < 6:
        found.passed_over[ONLY_A_BOX] += 1
        centre, sides = shares[:2], shares[2:4]
        return Outline(UNOUTLINED, (rectangle(*centre - sides / 2, *centre + sides / 2) * size,))
    # A last, unpaired number is a prediction's confidence.
    return Outline(label, (ring(shares[: len(shares) // 2 * 2]) * size,))


def _names(folder: Folder, used: Collection[int]) -> dict[int, str]:
    """YOLO has no id for the background, so its id 0 is class 1."""
    if folder.kept:
        return folder.kept.by_value
    highest = max(used, default=0)
    if folder.classes:
        first = folder.classes[0]
        if used and not is_ground(first) and len(folder.classes) > highest + 1:
            raise InputError(
                f"{folder.root}: the labels' highest id is {highest}, so '{first}' could be id 0 or the "
                "ground. Begin --classes with `background`, followed by the names of the ids from 0."
            )
        return dict(enumerate(folder.classes[1:] if is_ground(first) else folder.classes))
    if folder.instances and not highest:
        return {0: "leaf"}
    return {id_: f"class_{id_ + 1}" for id_ in range(min(highest + 1, 1000))}


def _named(each: Annotated, names: Mapping[int, str]) -> Annotated:
    def name(label: str) -> str:
        if label != UNOUTLINED and int(label) not in names:
            raise InputError(
                f"{each.source.path}: class {label} has no name (there are {len(names)}, counted from 0). "
                "Correct the line, or name every class in data.yaml or --classes."
            )
        return label if label == UNOUTLINED else names[int(label)]

    return replace(each, outlines=[Outline(name(outline.label), outline.parts) for outline in each.outlines])
