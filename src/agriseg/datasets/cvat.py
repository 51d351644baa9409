"""CVAT's XML for images."""

from collections import defaultdict
from xml.etree import ElementTree

import numpy as np

from agriseg.datasets.annotations import Annotated, Annotations, label_text
from agriseg.datasets.images import Folder
from agriseg.datasets.layout import File, part_named, words
from agriseg.datasets.outlines import Outline
from agriseg.datasets.pieces import Piece, Ring, Runs, ellipse, rectangle, ring
from agriseg.errors import InputError
from agriseg.imagery.pixels import Window


def read_cvat(folder: Folder) -> Annotations:
    found = Annotations("CVAT XML")
    for file in folder.files:
        if file.suffix != ".xml" or file.name.lower().endswith(".aux.xml"):  # GDAL's describe images.
            continue
        with found.parsing(file):
            root = ElementTree.parse(file.path).getroot()
            if root.find("object/bndbox") is not None:
                raise InputError(
                    f"{file.path}: the labels are boxes, not outlines. Export polygons or masks."
                )
            if root.find("track") is not None:
                raise InputError(f"{file.path}: this is a video export. Export as 'CVAT for images'.")
            if root.tag == "annotations":
                found.listed += [label_text(name.text) for name in root.iterfind("meta//label/name")]
                found.images += [_image(folder, file, image, found) for image in root.iterfind("image")]
    return found


def _image(folder: Folder, file: File, image: ElementTree.Element, found: Annotations) -> Annotated:
    objects: dict[tuple[str, object], list[Piece]] = defaultdict(list)
    for index, shape in enumerate(sorted(image, key=lambda shape: int(shape.get("z_order", 0)))):
        if (piece := _piece(shape)) is None:
            found.passed_over["point(s), line(s) or tag(s) have no area and are left out"] += 1
            continue
        group = int(shape.get("group_id", 0)) or f"alone {index}"
        objects[label_text(shape.attrib["label"]), group].append(piece)
    name, part = image.attrib["name"], part_named(words(image.get("subset", "")))
    return Annotated(
        name,
        file,
        folder.image_called(name, file, part),
        (int(image.attrib["height"]), int(image.attrib["width"])),
        [Outline(label, tuple(pieces)) for (label, _), pieces in objects.items()],
        part,
    )


def _piece(shape: ElementTree.Element) -> Piece | None:
    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    if shape.tag == "polygon":
        return ring(shape.attrib["points"].replace(";", ",").split(","))
    if shape.tag == "mask":
        box = Window(*map(int, numbers("top", "left", "height", "width")))
        return Runs(box, np.array([int(length) for length in shape.attrib["rle"].split(",")]))
    if shape.tag == "box":
        return _turned(rectangle(*numbers("xtl", "ytl", "xbr", "ybr")), shape)
    if shape.tag == "ellipse":
        return _turned(ellipse(*numbers("cx", "cy", "rx", "ry")), shape)
    return None


def _turned(corners: Ring, shape: ElementTree.Element) -> Ring:
    angle, centre = np.radians(float(shape.get("rotation", 0))), corners.mean(axis=0)
    return ring(
        centre + (corners - centre) @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    )
