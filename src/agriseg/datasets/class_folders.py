"""One folder of black-and-white masks per class, which may overlap."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from agriseg.datasets.images import Folder, Reading
from agriseg.datasets.layout import File, pair, part_named, role_named, unpaired, words
from agriseg.datasets.mask_files import MASK_SUFFIXES, WHITE, open_mask, recoded, unpack
from agriseg.datasets.names import BACKGROUND, class_id, distinct
from agriseg.datasets.sample import Labels, blocks
from agriseg.errors import InputError
from agriseg.imagery.pixels import NODATA, Window

UNSCORED = "storm_damage"
"""Agriculture-Vision has a folder for it, but no class id."""


def read_class_folders(folder: Folder) -> Reading | None:
    by_class = _class_folders(folder)
    if not by_class:
        return None
    classes = ordered_classes(folder.classes, by_class)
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
        masks = ClassMasks(layers, [pairs[image].path for pairs in limits if image in pairs], shape)
        samples.append(folder.sample(image, first.path, masks.read, shape))
    return Reading("one mask per class", classes, samples, unpaired(bare, []), has_objects=False)


def ordered_classes(given: Sequence[str] | None, drawn: Collection[str]) -> tuple[str, ...]:
    classes = tuple(given or distinct([BACKGROUND, *sorted(drawn)]))
    return (BACKGROUND, *classes) if classes[0] in drawn and classes[0] != BACKGROUND else classes


def _class_folders(folder: Folder) -> dict[str, list[File]]:
    """The folders within a label folder, if they hold the same names and the images have no such folders."""
    by_class = defaultdict(list)
    for file in folder.files:
        name, outer = file.path.parent.name, file.path.parent.parent.name
        is_nested = file.name.count("/") >= 2 and role_named(outer) == "label"
        if is_nested and file.suffix in MASK_SUFFIXES and not part_named(words(name)) and name != UNSCORED:
            by_class[name].append(file)
    stems = [file.stem for files in by_class.values() for file in files]
    is_mirrored = any(image.path.parent.name in by_class for image in folder.images)
    return dict(by_class) if len(set(stems)) < len(stems) and len(by_class) > 1 and not is_mirrored else {}


@dataclass(frozen=True)
class ClassMasks:
    """One image's `masks`, each with its class id, and the `limits` within all of which a pixel counts."""

    masks: Sequence[tuple[int, Path]]
    limits: Sequence[Path]
    shape: tuple[int, int]
    _areas: dict[int, int] = field(default_factory=dict)

    def read(self, window: Window) -> Labels:
        """Where classes overlap, `classes` holds the one that is rarer in the image."""
        marked = ((id_, self._marked(path, window)) for id_, path in self.masks)
        layers = {id_: pixels for id_, pixels in marked if pixels.any()}
        classes = np.zeros((window.height, window.width), np.uint8)
        for id_ in sorted(layers, key=self._precedence) if len(layers) > 1 else layers:
            classes[layers[id_]] = id_
        for path in self.limits:
            classes[~self._marked(path, window)] = NODATA
        return Labels(classes, layers=layers)

    def _precedence(self, id_: int) -> tuple[bool, bool, int]:
        """The background lies lowest, and a mask of pixels to ignore highest."""
        if id_ not in self._areas:
            path = dict(self.masks)[id_]
            self._areas[id_] = sum(int(self._marked(path, each).sum()) for each in blocks(*self.shape))
        return id_ == NODATA, id_ != 0, -self._areas[id_]

    def _marked(self, path: Path, window: Window) -> NDArray[np.bool_]:
        mask = open_mask(path)
        if (mask.height, mask.width) != self.shape:
            raise InputError(
                f"{path}: the mask is {mask.width}×{mask.height} px, but the others are "
                f"{self.shape[1]}×{self.shape[0]} px. Export it again at the image's size."
            )
        codes = mask.read(window)
        if mask.is_lossy:
            return recoded(codes, lambda found: unpack(found).max(axis=1) > 127)
        # PNG optimisers may put white first in a two-tone palette.
        is_white_first = mask.palette[:1] == (WHITE,) and set(mask.palette) <= {0, WHITE}
        return np.asarray(codes == 0 if is_white_first else codes > 0)
