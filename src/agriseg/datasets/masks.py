"""Datasets of images with one mask each."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.images import Folder, Reading, spread
from agriseg.datasets.layout import File, pair, unpaired
from agriseg.datasets.legend import Legend, read_legend
from agriseg.datasets.mask_files import MASK_SUFFIXES, MaskFile, count_codes, open_mask, runs
from agriseg.datasets.sample import Finding, Labels, blocks
from agriseg.errors import InputError
from agriseg.imagery.pixels import NODATA, Window
from agriseg.jobs.batch import core_count, in_threads

CodesByBlock: TypeAlias = dict[Window, Counter[int]]


def read_masks(folder: Folder) -> Reading | None:
    images, files = folder.images, _mask_files(folder)
    if not files:
        return None
    pairs = pair(images, files)
    findings = unpaired(
        [image.name for image in images if image not in pairs],
        sorted(file.name for file in set(files) - set(pairs.values())),
    )
    masks, census = _scan(pairs, findings)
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
    findings += [Finding("colours", legend.note)] if legend.note else []
    return Reading(legend.format, legend.classes, samples, findings)


def _mask_files(folder: Folder) -> list[File]:
    files = [file for file in folder.files if file.role == "label" and file.suffix in MASK_SUFFIXES]
    # Pascal VOC holds masks of both kinds.
    objects = [file for file in files if "segmentationobject" in file.name.lower()]
    others = [file for file in files if "segmentationobject" not in file.name.lower()]
    return (objects or others) if folder.instances else (others or objects)


def _scan(
    pairs: Mapping[File, File], findings: list[Finding]
) -> tuple[dict[File, MaskFile], dict[MaskFile, CodesByBlock]]:
    """Open every mask, and count the codes of as many as there is time for."""
    counted = set(spread(list(pairs)))

    def scan(image: File) -> tuple[MaskFile, CodesByBlock] | InputError:
        try:
            mask = open_mask(pairs[image].path)
            windows: Sequence[Window] = blocks(mask.height, mask.width) if image in counted else ()
            return mask, {window: count_codes(mask.read(window)) for window in windows}
        except InputError as error:
            return error

    masks, census = {}, {}
    for image, outcome in zip(pairs, in_threads(scan, pairs, core_count()), strict=True):
        if isinstance(outcome, InputError):
            findings.append(Finding("unreadable", str(outcome), spoils=True))
            continue
        masks[image] = outcome[0]
        if image in counted:
            census[outcome[0]] = outcome[1]
    return masks, census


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
