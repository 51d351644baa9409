"""Datasets of images with one mask each."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.images import Folder, Reading, read_each, spread
from agriseg.datasets.jpeg_masks import original_colours
from agriseg.datasets.layout import File, pair, unpaired
from agriseg.datasets.legend import Census, Legend, read_legend
from agriseg.datasets.mask_files import MASK_SUFFIXES, MaskFile, count_codes, open_mask, runs
from agriseg.datasets.sample import Finding, Labels, blocks
from agriseg.errors import InputError
from agriseg.imagery.pixels import NODATA, Window

CodesByBlock: TypeAlias = dict[Window, Counter[int]]


def read_masks(folder: Folder) -> Reading | None:
    images, files = folder.images, _mask_files(folder)
    pairs = pair(images, files)
    if not pairs:
        return None
    findings = unpaired(
        [image.name for image in images if image not in pairs],
        sorted(file.name for file in set(files) - set(pairs.values())),
    )
    opened = read_each(lambda file: open_mask(file.path), list(pairs.values()), findings)
    if lossy := [mask for mask in opened.values() if mask.is_lossy]:
        colours = tuple(folder.kept.by_colour if folder.kept else ()) or original_colours(lossy)
        opened |= {
            file: replace(mask, exact_colours=colours) for file, mask in opened.items() if mask.is_lossy
        }
    counted = spread(list(opened.values()))
    census = read_each(_count_by_block, counted, findings)
    damaged = set(counted) - census.keys()
    masks = {
        image: opened[file]
        for image, file in pairs.items()
        if opened.get(file) and opened[file] not in damaged
    }
    totals = {mask: sum(by_block.values(), Counter[int]()) for mask, by_block in census.items()}
    legend = read_legend(totals, folder.kept, folder.classes, folder.instances)
    if legend.ids is None and _marks_spots(totals, legend):
        legend = replace(legend, format="masks of one leaf", key_of=partial(_any_leaf, legend))
    samples = []
    for image, mask in masks.items():
        try:
            class_pixels = _class_pixels(mask, census[mask], legend) if mask in census else None
        except InputError as error:
            findings.append(Finding("unknown_value", str(error), spoils=True))
            continue
        read = partial(_read_labels, mask, legend, folder.instances)
        shape = mask.height, mask.width
        samples.append(folder.sample(image, mask.path, read, shape, class_pixels, pairs[image].part))
    findings += _mixed_foregrounds(totals, legend)
    findings += [Finding("colours", legend.note)] if legend.note else []
    return Reading(legend.format, legend.classes, samples, findings)


def _mask_files(folder: Folder) -> list[File]:
    files = [file for file in folder.files if file.role == "label" and file.suffix in MASK_SUFFIXES]
    # Pascal VOC holds masks of both kinds.
    objects = [file for file in files if "segmentationobject" in file.name.lower()]
    others = [file for file in files if "segmentationobject" not in file.name.lower()]
    return (objects or others) if folder.instances else (others or objects)


def _count_by_block(mask: MaskFile) -> CodesByBlock:
    return {window: count_codes(mask.read(window)) for window in blocks(mask.height, mask.width)}


def _marks_spots(totals: Census, legend: Legend) -> bool:
    """Whether masks of two values show one leaf with its lesions, rather than two leaves."""
    keys = {
        mask: {legend.key_of(mask, code): code for code in codes if code >= 0}
        for mask, codes in totals.items()
    }
    if len({key for own in keys.values() for key in own} - {0, NODATA}) != 2:
        return False
    rims, enclosed = 0, 0
    for mask in spread([mask for mask, own in keys.items() if len(own.keys() - {0, NODATA}) == 2], 20):
        small, large = sorted(
            (keys[mask][k] for k in keys[mask].keys() - {0, NODATA}), key=totals[mask].__getitem__
        )
        codes = mask.read(Window(0, 0, mask.height, mask.width))
        rim = (cv2.dilate((codes == small).view(np.uint8), np.ones((3, 3), np.uint8)) > 0) & (codes != small)
        rims, enclosed = rims + int(rim.sum()), enclosed + int((codes[rim] == large).sum())
    return enclosed > 0.6 * rims


def _any_leaf(legend: Legend, mask: MaskFile, code: int) -> int:
    key = legend.key_of(mask, code)
    return key if key in (0, NODATA) and not legend.is_colour else min(key, 1)


def _mixed_foregrounds(totals: Census, legend: Legend) -> list[Finding]:
    """Among 0/1 masks, one saved as 0/255 would lose its foreground as unlabelled."""
    with_255 = [
        mask
        for mask, codes in totals.items()
        if NODATA in codes and legend.ids and legend.ids.get(NODATA) == NODATA
    ]
    values = {code for codes in totals.values() for code in codes}
    if values != {0, 1, NODATA} or len(with_255) < 2 or any(1 in totals[mask] for mask in with_255):
        return []
    message = (
        f"{with_255[0].path}: {len(with_255)} masks hold 0 and 255 and the others 0 and 1, so 255 may be "
        "the class or unlabelled. Save the class as 1 in all of them, or remove these."
    )
    return [Finding("unknown_value", message, spoils=True)]


def _class_pixels(mask: MaskFile, codes: CodesByBlock, legend: Legend) -> dict[Window, NDArray[np.int64]]:
    def count(found: Counter[int]) -> NDArray[np.int64]:
        ids = [legend.class_of(mask, code) for code in found]
        return np.bincount(ids, list(found.values()), NODATA)[: len(legend.classes)].astype(np.int64)

    return {window: count(found) for window, found in codes.items()}


def _read_labels(mask: MaskFile, legend: Legend, instances: bool, window: Window) -> Labels:
    values, lengths = runs(mask.read(window))
    found, which = np.unique(values, return_inverse=True)
    ids = np.array([legend.class_of(mask, code) for code in found.tolist()], np.uint8)
    shape = window.height, window.width
    classes = np.repeat(ids[which], lengths).reshape(shape)
    if not instances:
        return Labels(classes)
    objects = ((ids > 0) & (ids != NODATA)).astype(np.int32)
    if legend.ids is None:
        keys = [legend.key_of(mask, code) for code in found.tolist()]
        objects *= np.unique(np.append(keys * objects, 0), return_inverse=True)[1][:-1].astype(np.int32)
    return Labels(classes, np.repeat(objects[which], lengths).reshape(shape))
