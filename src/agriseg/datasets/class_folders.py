"""One folder of black-and-white masks per class, as in Agriculture-Vision."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.images import Folder, Reading
from agriseg.datasets.layout import File, pair, part_named, role_named, unpaired, words
from agriseg.datasets.mask_files import MASK_SUFFIXES, open_mask
from agriseg.datasets.names import BACKGROUND, class_id, distinct
from agriseg.datasets.sample import Labels
from agriseg.errors import InputError
from agriseg.imagery.pixels import NODATA, Window

_UNSCORED = "storm_damage"
"""Agriculture-Vision has a folder for it, but no class id."""


def read_class_folders(folder: Folder) -> Reading | None:
    by_class = _class_folders(folder)
    if not by_class:
        return None
    classes = tuple(folder.classes or distinct([BACKGROUND, *sorted(by_class)]))
    if classes[0] in by_class and classes[0] != BACKGROUND:
        classes = (BACKGROUND, *classes)
    paired = {name: pair(folder.images, files) for name, files in by_class.items()}
    ids = {name: class_id(name, classes, files[0].path.parent, by_class) for name, files in by_class.items()}
    # Beside these folders, `boundaries` and `masks` mark the pixels that count.
    limits = [
        pair(folder.images, [file for file in folder.files if file.path.parent.name.lower() == name])
        for name in ("boundaries", "masks")
    ]
    samples, bare = [], []
    for image in folder.images:
        layers = sorted((ids[name], pairs[image].path) for name, pairs in paired.items() if image in pairs)
        if not layers:
            bare.append(image.name)
            continue
        first = open_mask(layers[0][1])
        shape = first.height, first.width
        read = partial(_read_labels, layers, [pairs[image].path for pairs in limits if image in pairs], shape)
        samples.append(folder.sample(image, first.path, read, shape))
    return Reading("one mask per class", classes, samples, unpaired(bare, []), has_objects=False)


def _class_folders(folder: Folder) -> dict[str, list[File]]:
    """The folders within a label folder, if they hold the same names and the images have no such folders."""
    by_class = defaultdict(list)
    for file in folder.files:
        name, outer = file.path.parent.name, file.path.parent.parent.name
        is_nested = file.name.count("/") >= 2 and role_named(outer) == "label"
        if is_nested and file.suffix in MASK_SUFFIXES and not part_named(words(name)) and name != _UNSCORED:
            by_class[name].append(file)
    stems = [file.stem for files in by_class.values() for file in files]
    is_mirrored = any(image.path.parent.name in by_class for image in folder.images)
    return dict(by_class) if len(set(stems)) < len(stems) and len(by_class) > 1 and not is_mirrored else {}


def _read_labels(
    layers: Sequence[tuple[int, Path]], limits: Sequence[Path], shape: tuple[int, int], window: Window
) -> Labels:
    """Where classes overlap, the one with the higher id wins."""
    classes = np.zeros((window.height, window.width), np.uint8)
    for id_, path in layers:
        classes[_marked(path, shape, window)] = id_
    for path in limits:
        classes[~_marked(path, shape, window)] = NODATA
    return Labels(classes)


def _marked(path: Path, shape: tuple[int, int], window: Window) -> NDArray[np.bool_]:
    mask = open_mask(path)
    if (mask.height, mask.width) != shape:
        raise InputError(
            f"{path}: the mask is {mask.width}×{mask.height} px, but its image's others are "
            f"{shape[1]}×{shape[0]} px. Export it again at the image's size."
        )
    codes = mask.read(window)
    return np.asarray(codes & 0xFF > 127 if mask.is_lossy else codes > 0)
