"""Agriculture-Vision in its own layout, read from its folders' listings alone: it has a million files."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from agriseg.datasets.class_folders import UNSCORED, ClassMasks, ordered_classes
from agriseg.datasets.groups import TILE_OF_FIELD
from agriseg.datasets.layout import part_named, some_of, unpaired, words
from agriseg.datasets.mask_files import MASK_SUFFIXES, open_mask
from agriseg.datasets.names import BACKGROUND, class_id
from agriseg.datasets.sample import Dataset, Finding, Labels, Part, Sample
from agriseg.datasets.with_nir import WithNir
from agriseg.errors import InputError
from agriseg.imagery.pixels import Window

TILE_GSD_M = 0.1
"""The tiles do not record their resolution. This is the finest in the dataset."""

_NAME = "Agriculture-Vision"
_EDITIONS = (
    "double_plant drydown endrow nutrient_deficiency planter_skip water waterway weed_cluster",
    "cloud_shadow double_plant planter_skip standing_water waterway weed_cluster",
)
"""The classes of 2021 and of 2020, from id 1."""
_RGB, _NIR, _LIMITS = "images/rgb", "images/nir", ("boundaries", "masks")


def official_ids(classes: Sequence[str]) -> list[int] | None:
    """The challenge's id for each class, if they are all of one edition."""
    for edition in _EDITIONS:
        names = [BACKGROUND, *edition.split()]
        if {name.casefold() for name in classes} <= set(names):
            return [names.index(name.casefold()) for name in classes]
    return None


def find_parts(root: Path) -> list[Path]:
    """The folders such as `train` that `root` is or holds."""
    found = (limit.parent for above in ("", "*/", "*/*/") for limit in root.glob(above + _LIMITS[0]))
    return sorted(part for part in found if all((part / name).is_dir() for name in (_RGB, _NIR, *_LIMITS)))


def tiles_in(path: Path) -> Path:
    """The folder of RGB tiles for a part or its `images`, and any other path as it is."""
    if (path / "rgb").is_dir() and (path / "nir").is_dir():
        return path / "rgb"
    parts = find_parts(path)
    if parts and path not in parts:
        raise InputError(f"{path}: this is a whole dataset. Name one of its parts, such as {parts[0]}.")
    return path / _RGB if parts else path


def nir_of(tile: Path) -> Path | None:
    """Where the NIR file of a tile in a folder `rgb` belongs, if there is a folder `nir` beside that."""
    folder = tile.absolute().parent
    nir = folder.parent / "nir"
    return nir / tile.name if folder.name == "rgb" and nir.is_dir() else None


def read_agriculture_vision(
    root: Path, classes: Sequence[str] | None, bands: Sequence[str] | None
) -> Dataset | None:
    """`val` becomes the test part, since the labels of `test` are not public."""
    parts = {part: _class_names(part) for part in find_parts(root)}
    drawn = sorted({name for names in parts.values() for name in names})
    if not parts or official_ids(drawn) is None:
        return None
    classes = ordered_classes(classes, drawn)
    ids = {f"labels/{name}": class_id(name, classes, root, drawn) for name in drawn}
    samples: list[Sample] = []
    findings: list[Finding] = []
    for folder in (part for part, names in parts.items() if names):
        is_scored = folder != root and part_named(words(folder.name)) in ("validation", "test")
        samples += _samples(root, folder, "test" if is_scored else "train", ids, bands, findings)
    train, test = (tuple(sample for sample in samples if sample.part == part) for part in ("train", "test"))
    if test:
        findings.append(Finding("parts", "Agriculture-Vision's val folder serves as the test part."))
    if not samples and not any(finding.spoils for finding in findings):
        message = (
            f"{root}: these tiles have no labels; masks/ only marks their valid pixels. "
            "Train on train, score on val, and give test to agriseg predict."
        )
        findings.append(Finding("empty", message, spoils=True))
    return Dataset(root, classes, train, (), test, _NAME, tuple(findings), has_objects=False, is_uniform=True)


def _class_names(part: Path) -> list[str]:
    folders = (folder for folder in (part / "labels").glob("[!._]*") if folder.is_dir())
    return [folder.name for folder in folders if folder.name != UNSCORED]


@dataclass(frozen=True)
class _Tiles:
    """One part. `ids` gives the class of each folder of labels."""

    folder: Path
    ids: dict[str, int]
    shape: tuple[int, int]
    bands: Sequence[str] | None

    def open_image(self, name: str) -> WithNir:
        image = WithNir(self.folder / _RGB / name, self.folder / _NIR / name, self.bands, TILE_GSD_M)
        if (image.height, image.width) != self.shape:
            image.close()
            raise InputError(
                f"{image.path}: it is {image.width}×{image.height} px, but the labels are "
                f"{self.shape[1]}×{self.shape[0]} px. Unpack the dataset again."
            )
        return image

    def read_labels(self, name: str, window: Window) -> Labels:
        masks = [(id_, self.folder / folder / name) for folder, id_ in self.ids.items()]
        return ClassMasks(masks, [self.folder / limit / name for limit in _LIMITS], self.shape).read(window)


def _samples(
    root: Path,
    folder: Path,
    part: Part,
    ids: dict[str, int],
    bands: Sequence[str] | None,
    findings: list[Finding],
) -> list[Sample]:
    images = [name for name in sorted(_listing(folder / _RGB)) if name.lower().endswith(tuple(MASK_SUFFIXES))]
    masks = {image: image.rpartition(".")[0] + ".png" for image in images}
    lacking = {name: set(masks.values()) - _listing(folder / name) for name in (*ids, *_LIMITS)}
    unlabelled = set.intersection(*(lacking[name] for name in ids))
    prefix = (folder / _RGB).relative_to(root).as_posix()
    findings += unpaired([f"{prefix}/{image}" for image in images if masks[image] in unlabelled], [])
    images = [image for image in images if masks[image] not in unlabelled]
    lacking[_NIR] = set(images) - _listing(folder / _NIR)
    gaps = [
        _incomplete(folder / name, names - unlabelled)
        for name, names in lacking.items()
        if names - unlabelled
    ]
    findings += gaps
    if gaps or not images:
        return []
    labels = folder / next(iter(ids))
    first = open_mask(labels / masks[images[0]])
    tiles = _Tiles(folder, ids, (first.height, first.width), bands)
    return [
        Sample(
            f"{prefix}/{image}",
            TILE_OF_FIELD.sub("", image.rpartition(".")[0]),
            partial(tiles.open_image, image),
            partial(tiles.read_labels, masks[image]),
            part,
            label_shape=tiles.shape,
        )
        for image in images
    ]


def _listing(folder: Path) -> set[str]:
    names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208 - a Path for each would take seconds
    return {name for name in names if not name.startswith(".")}


def _incomplete(folder: Path, names: Collection[str]) -> Finding:
    message = (
        f"{folder}: {len(names)} file(s) are missing: {some_of(sorted(names))}. Unpack the dataset again."
    )
    return Finding("incomplete", message, spoils=True)
