"""Open labelled data in whichever format it is."""

from collections.abc import Sequence
from pathlib import Path

from agriseg.datasets.images import Folder
from agriseg.datasets.layout import list_files
from agriseg.datasets.masks import read_masks
from agriseg.datasets.names import find_names
from agriseg.datasets.sample import Dataset, Finding
from agriseg.datasets.survey import survey
from agriseg.errors import InputError
from agriseg.imagery.pixels import NODATA
from agriseg.jobs.batch import PathLike


def open_dataset(
    path: PathLike,
    *,
    classes: Sequence[str] | None = None,
    bands: Sequence[str] | None = None,
    labels: PathLike | None = None,
    instances: bool = False,
    gsd_m: float | None = None,
) -> Dataset:
    """Open a folder of images and labels, or a mosaic with `labels` as polygons or as a mask.

    `classes` names the ids from 0. Where labels carry names of their own, it fixes their order instead.
    With `instances`, each leaf's outline, id or colour is an object. Raises InputError for the first file
    that cannot be used.
    """
    dataset = read_dataset(
        path, classes=classes, bands=bands, labels=labels, instances=instances, gsd_m=gsd_m
    )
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
    labels: PathLike | None = None,
    instances: bool = False,
    gsd_m: float | None = None,
) -> Dataset:
    """As `open_dataset`, but files that cannot be used are listed in the findings."""
    root = Path(path)
    if not root.exists():
        raise InputError(f"{root}: there is no such file or folder. Check the path.")
    if classes is not None:
        _require_usable_names(classes)
    files = list_files(root)
    folder = Folder(root, files, find_names(root, files), classes, instances, bands, gsd_m)
    reading = read_masks(folder)
    if reading is None:
        raise InputError(f"{root}: no labels were found. Put images in images/ and masks in masks/.")
    train, validation, test = (
        tuple(sample for sample in reading.samples if sample.part == part)
        for part in ("train", "validation", "test")
    )
    return Dataset(root, reading.classes, train, validation, test, reading.format, tuple(reading.findings))


def _require_usable_names(classes: Sequence[str]) -> None:
    if not all(classes) or len({name.casefold() for name in classes}) < len(classes) or len(classes) > NODATA:
        raise InputError(
            f"--classes {','.join(classes)}: give each class a name of its own ({NODATA} at most)."
        )
