"""Open labelled data in whichever format it is."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from agriseg.datasets.agriculture_vision import read_agriculture_vision
from agriseg.datasets.annotations import Annotations, to_reading
from agriseg.datasets.class_folders import read_class_folders
from agriseg.datasets.class_lists import NAME_FILES, find_names
from agriseg.datasets.coco import is_coco, read_coco
from agriseg.datasets.cvat import read_cvat
from agriseg.datasets.images import Folder, Reading
from agriseg.datasets.labelme import read_labelme
from agriseg.datasets.layout import File, describe, list_files, role_named, unpaired
from agriseg.datasets.mask_files import MASK_SUFFIXES
from agriseg.datasets.masks import read_masks
from agriseg.datasets.names import require_usable_names
from agriseg.datasets.part_lists import with_listed_parts
from agriseg.datasets.sample import Dataset, Finding
from agriseg.datasets.survey import survey
from agriseg.datasets.yolo import read_yolo
from agriseg.errors import InputError
from agriseg.imagery.open import IMAGE_SUFFIXES
from agriseg.imagery.url import local_path
from agriseg.jobs.batch import PathLike


class NoLabelsError(InputError):
    """A folder holds nothing that looks like labels."""


def open_dataset(path: PathLike, **options: Any) -> Dataset:
    """As `read_dataset`, but raise InputError for the first file that cannot be used."""
    dataset = read_dataset(path, **options)
    raise_if_spoiled(dataset.findings)
    raise_if_spoiled(survey(dataset).findings)
    return dataset


def raise_if_spoiled(findings: Sequence[Finding]) -> None:
    if spoiling := [finding.message for finding in findings if finding.spoils]:
        others = f" `agriseg inspect` lists {len(spoiling) - 1} more." if len(spoiling) > 1 else ""
        raise InputError(spoiling[0] + others)


def read_dataset(
    path: PathLike,
    *,
    classes: Sequence[str] | None = None,
    bands: Sequence[str] | None = None,
    sensor: str | None = None,
    labels: PathLike | None = None,
    instances: bool = False,
    gsd_m: float | None = None,
) -> Dataset:
    """Open a folder of images and labels, or a mosaic with `labels` as polygons or as a mask.

    `classes` names the ids from 0. Where labels carry names of their own, it fixes their order instead.
    With `instances`, each leaf's outline, id or colour is an object. Files that cannot be used are listed
    in the findings.
    """
    root, label_path = local_path(path), None if labels is None else local_path(labels)
    for given in (root, label_path):
        if given and not given.exists():
            raise InputError(f"{given}: there is no such file or folder. Check the path.")
    require_usable_names(classes)
    if label_path is None and (tiles := read_agriculture_vision(root, classes, bands)):
        return tiles
    files = _list(root, label_path)
    folder = Folder(root, files, find_names(root, files), classes, instances, bands, gsd_m, sensor)
    return _in_parts(folder, _read(folder, label_path))


def _in_parts(folder: Folder, reading: Reading) -> Dataset:
    root, samples = folder.root, with_listed_parts(folder.files, reading.samples)
    # A lone `test.json` or `val.txt` is a name that someone chose, not a split.
    if len({sample.part for sample in samples}) == 1 and not any(image.part for image in folder.images):
        samples = [replace(sample, part="train") for sample in samples]
    train, validation, test = (
        tuple(sample for sample in samples if sample.part == part) for part in ("train", "validation", "test")
    )
    findings = list(reading.findings)
    if not samples and not any(finding.spoils for finding in findings):
        why = " ".join(finding.message for finding in findings if finding.kind == "unpaired")
        message = f"{root}: no image has labels. {why} Put both in this folder, under the same names."
        findings.append(Finding("empty", message, spoils=True))
    return Dataset(
        root, reading.classes, train, validation, test, reading.format, tuple(findings), reading.has_objects
    )


def _list(path: Path, labels: Path | None) -> list[File]:
    """The files that count, where `path` is a folder, one image or one file of labels or names."""
    if path.is_dir():
        files = list_files(path)
    elif path.suffix.lower() in IMAGE_SUFFIXES:
        files = [replace(describe(path, path.parent), role="image")]
    else:
        files = list_files(path.parent.parent if role_named(path.parent.name) == "label" else path.parent)
        labels = labels if path.name.lower() in NAME_FILES else path
    if labels is None:
        return files
    own = list_files(labels) if labels.is_dir() else [describe(labels, labels.parent)]
    if len(own) == len(files) == 1:
        own = [replace(own[0], stem=files[0].stem)]
    chosen = {file.path.resolve() for file in own}
    others = [file for file in files if _goes_with_any_labels(file) and file.path.resolve() not in chosen]
    return others + [replace(file, role="label") for file in own]


def _goes_with_any_labels(file: File) -> bool:
    return file.path.name.lower() in NAME_FILES or (file.role != "label" and file.suffix in IMAGE_SUFFIXES)


def _read(folder: Folder, labels: Path | None) -> Reading:
    if labels and labels.is_file() and _is_map_layer(labels):
        from agriseg.datasets.map_polygons import read_map_polygons

        return read_map_polygons(folder, labels)
    if reading := read_class_folders(folder) or read_masks(folder):
        return reading
    attempts = []
    for reader in (_read_json, read_yolo, read_cvat):
        attempts.append(found := reader(folder))
        if found.images:
            return to_reading(folder, found)
    raise_if_spoiled([finding for attempt in attempts for finding in attempt.findings])
    masks = [file.name for file in folder.files if file.role == "label" and file.suffix in MASK_SUFFIXES]
    if masks:
        return Reading("masks", (), [], unpaired([image.name for image in folder.images], masks))
    raise NoLabelsError(
        f"{labels or folder.root}: no labels were found. Give a folder with images/ and masks/, or an export "
        "of VOC, LabelMe, COCO, YOLO or CVAT; for a mosaic, pass its polygons with --labels."
    )


def _is_map_layer(path: Path) -> bool:
    if path.suffix.lower() == ".json":
        return re.search(rb'"type"\s*:\s*"Feature', path.read_bytes()) is not None
    return path.suffix.lower() not in (*MASK_SUFFIXES, ".xml", ".txt")


def _read_json(folder: Folder) -> Annotations:
    """The folder's COCO files, or else its LabelMe files."""
    coco, labelme, unknown = Annotations("COCO"), Annotations("LabelMe"), Annotations("JSON")
    for file in (file for file in folder.files if file.suffix == ".json"):
        with unknown.parsing(file):
            content = json.loads(file.path.read_bytes())
            if isinstance(content, dict) and "shapes" in content:
                with labelme.parsing(file):
                    read_labelme(folder, file, content, labelme)
            elif isinstance(content, dict) and is_coco(content):
                with coco.parsing(file):
                    read_coco(folder, file, content, coco)
    found = coco if coco.images or coco.findings else labelme
    found.findings += unknown.findings
    return found
