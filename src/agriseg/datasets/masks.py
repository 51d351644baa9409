"""Datasets of images with one mask each."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.images import Folder, Reading, read_each, spread
from agriseg.datasets.jpeg_masks import original_colours
from agriseg.datasets.layout import File, pair, unpaired
from agriseg.datasets.legend import Census, Legend, read_legend
from agriseg.datasets.mask_files import MASK_SUFFIXES, MaskFile, open_mask, recoded
from agriseg.datasets.sample import Finding, Labels, Sample
from agriseg.errors import InputError
from agriseg.imagery.pixels import NODATA, Window

type CodesByBlock = dict[Window, Counter[int]]

_SPECK_SHARE = 0.005
"""A piece this much smaller than a mask's largest is a slip of the brush, not a leaf."""


def read_masks(folder: Folder) -> Reading | None:
    files = [file for file in folder.files if file.role == "label" and file.suffix in MASK_SUFFIXES]
    # Pascal VOC holds classes in one folder of masks, and objects in another.
    objects = [file for file in files if "segmentationobject" in file.name.lower()]
    others = [file for file in files if "segmentationobject" not in file.name.lower()]
    if not (folder.instances and objects and others):
        return _read(folder, others or objects)
    by_class = _read(replace(folder, instances=False), others)
    by_object = _read(replace(folder, kept=None, classes=None), objects)
    if by_class is None or by_object is None:
        return by_class or by_object
    partners = {sample.name: sample for sample in by_object.samples}
    samples = [_with_objects(each, partners[each.name]) for each in by_class.samples if each.name in partners]
    findings = list(dict.fromkeys([*by_class.findings, *by_object.findings]))
    return replace(by_class, samples=samples, findings=findings, has_objects=True)


def _with_objects(sample: Sample, objects: Sample) -> Sample:
    def read(window: Window) -> Labels:
        return Labels(sample.read_labels(window).classes, objects.read_labels(window).instances)

    if sample.label_shape != objects.label_shape:
        raise InputError(
            f"{objects.label_file}: its size differs from {sample.label_file}. Export both again."
        )
    return replace(sample, read_labels=read)


def _read(folder: Folder, files: Sequence[File]) -> Reading | None:
    images = folder.images
    pairs = pair(images, files)
    if not pairs:
        return None
    findings = unpaired(
        [image.name for image in images if image not in pairs],
        sorted(file.name for file in set(files) - set(pairs.values())),
    )
    findings += _second_masks(pairs, files)
    opened = _open_masks(folder, list(pairs.values()), findings)
    counted = spread(list(opened.values()))
    census = read_each(MaskFile.count_by_block, counted, findings)
    damaged = set(counted) - census.keys()
    masks = {
        image: opened[file] for image, file in pairs.items() if file in opened and opened[file] not in damaged
    }
    totals = {mask: sum(by_block.values(), Counter[int]()) for mask, by_block in census.items()}
    legend = read_legend(totals, folder.kept, folder.classes, folder.instances)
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
    if legend.note:
        findings.append(Finding("colours", legend.note))
    return Reading(legend.format, legend.classes, samples, findings, legend.has_objects)


def _open_masks(folder: Folder, files: Sequence[File], findings: list[Finding]) -> dict[File, MaskFile]:
    opened = read_each(lambda file: open_mask(file.path), files, findings)
    lossy = {file: mask for file, mask in opened.items() if mask.is_lossy}
    if not lossy:
        return opened
    colours = tuple(folder.kept.by_colour if folder.kept else ()) or original_colours(list(lossy.values()))
    return opened | {file: replace(mask, exact_colours=colours) for file, mask in lossy.items()}


def _second_masks(pairs: Mapping[File, File], files: Sequence[File]) -> list[Finding]:
    """With `a_crop.png` and `a_weed.png`, either alone would make the other's plants background."""
    taken = {(mask.path.parent, image.stem): mask for image, mask in pairs.items() if mask.stem != image.stem}
    paired = set(pairs.values())
    for file, added_words in product(files, (1, 2)):
        if file not in paired and (first := taken.get((file.path.parent, file.stem[:-added_words]))):
            message = (
                f"{file.path}: this and {first.path.name} are masks of one image. Keep one mask per image, "
                "or put each class in a folder of its own, as labels/weed/a.png."
            )
            return [Finding("second_mask", message, spoils=True)]
    return []


def _mixed_foregrounds(totals: Census, legend: Legend) -> list[Finding]:
    """Among 0/1 masks, one saved as 0/255 would lose its foreground as unlabelled."""
    with_255 = [
        mask for mask, codes in totals.items() if NODATA in codes and legend.ids.get(NODATA) == NODATA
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
    def class_ids(found: NDArray[Any]) -> NDArray[np.uint8]:
        return np.array([legend.class_of(mask, code) for code in found.tolist()], np.uint8)

    def object_ids(found: NDArray[Any]) -> NDArray[np.int32]:
        keys = np.array([legend.key_of(mask, code) for code in found.tolist()]) * _is_marked(class_ids(found))
        return np.asarray(np.searchsorted(np.union1d(keys, [0]), keys), np.int32)

    codes = mask.read(window)
    classes = recoded(codes, class_ids)
    if not instances:
        return Labels(classes)
    return Labels(classes, recoded(codes, object_ids) if legend.has_objects else _pieces(_is_marked(classes)))


def _is_marked(classes: NDArray[np.uint8]) -> NDArray[np.bool_]:
    return np.asarray((classes > 0) & (classes != NODATA))


def _pieces(marked: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Where a mask does not tell leaves apart, each connected piece is one."""
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(marked.view(np.uint8))
    areas = stats[:, cv2.CC_STAT_AREA]
    numbers = np.asarray(pieces, np.int32)
    return np.asarray(numbers * (areas >= _SPECK_SHARE * areas[1:].max(initial=0))[numbers])
