"""COCO JSON, with polygons or run-length masks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from agriseg.datasets.annotations import ONLY_A_BOX, Annotated, Annotations, label_text
from agriseg.datasets.images import Folder
from agriseg.datasets.layout import File, part_named, words
from agriseg.datasets.names import UNOUTLINED
from agriseg.datasets.outlines import Outline
from agriseg.datasets.pieces import Runs, rectangle, ring
from agriseg.imagery.pixels import Window


def is_coco(content: Mapping[str, Any]) -> bool:
    """Caption and panoptic files have the same outer keys, but no objects."""
    return {"images", "annotations", "categories"} <= content.keys() and all(
        "segments_info" not in annotation for annotation in content["annotations"][:1]
    )


def read_coco(folder: Folder, file: File, content: Mapping[str, Any], found: Annotations) -> None:
    categories = sorted(content["categories"], key=lambda category: category["id"])
    names = {category["id"]: label_text(category["name"]) for category in categories}
    outlines = defaultdict(list)
    for annotation in content["annotations"]:
        if annotation["category_id"] not in names:
            raise ValueError(f"category {annotation['category_id']} is not in its list")
        outlines[str(annotation["image_id"])].append(_outline(annotation, names, found))
    # Roboflow lists the project itself as a category that the others belong to.
    used = {annotation["category_id"] for annotation in content["annotations"]}
    parents = {category.get("supercategory") for category in categories}
    found.listed += [name for id_, name in names.items() if id_ in used or id_ or name not in parents]
    part = file.part or part_named(words(file.path.stem))
    for image in content["images"]:
        name, own = image["file_name"], outlines[str(image["id"])]
        shape = _shape(image, own)
        found.images.append(Annotated(name, file, folder.image_called(name, file, part), shape, own, part))


def _shape(image: Mapping[str, Any], outlines: Sequence[Outline]) -> tuple[int, int] | None:
    """The size that the labels are for. A mask of another size wins, so that the mismatch is reported."""
    stated = (int(image["height"]), int(image["width"])) if image.get("height") else None
    sizes = (piece.box[2:] for outline in outlines for piece in outline.parts if isinstance(piece, Runs))
    return next((size for size in sizes if size != stated), stated)


def _outline(annotation: Mapping[str, Any], names: Mapping[Any, str], found: Annotations) -> Outline:
    label, shape = names[annotation["category_id"]], annotation.get("segmentation")
    crowd = bool(annotation.get("iscrowd"))
    if isinstance(shape, dict):
        counts = shape["counts"]
        lengths = np.array(_decompress(counts) if isinstance(counts, str) else counts, np.int64)
        return Outline(label, (Runs(Window(0, 0, *map(int, shape["size"])), lengths, by_column=True),), crowd)
    if shape and any(shape):
        polygons = shape if isinstance(shape[0], list) else [shape]
        return Outline(label, tuple(ring(polygon) for polygon in polygons if polygon), crowd)
    found.passed_over[ONLY_A_BOX] += 1
    left, top, width, height = map(float, annotation["bbox"])
    return Outline(UNOUTLINED, (rectangle(left, top, left + width, top + height),))


def _decompress(text: str) -> list[int]:
    """Each length is a signed number in 5-bit digits; from the fourth, a step from the last but one."""
    lengths: list[int] = []
    number = shift = 0
    for digit in (ord(character) - 48 for character in text):
        number |= (digit & 31) << shift
        shift += 5
        if not digit & 32:
            number -= (digit >> 4 & 1) << shift
            lengths.append(number + (lengths[-2] if len(lengths) > 2 else 0))
            number = shift = 0
    return lengths
