"""Segment a photo whole, at the size that the model trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.bands import RGB
from agriseg.imagery.pixels import ArrayImagery, Pixels
from agriseg.imagery.url import Location
from agriseg.models.card import Card
from agriseg.models.instances import split_leaves, without_faint_clumps
from agriseg.models.main_leaf import main_leaf_mask
from agriseg.models.model import Model, Planes
from agriseg.models.prepare import network_input, padded, photo_shrink, rescale, shrunk
from agriseg.models.scaling import band_divisors
from agriseg.models.scores import best_class, enlarge, sigmoid

LARGEST_SIDE_PX = 1024
"""For a model that did not train on whole photos."""
_LEAF_OUTPUTS = ("logits", "instances")


@dataclass(frozen=True)
class PhotoScores:
    """What the network sees in a photo, at its working size (h, w). What is not asked for is not decoded.

    `outputs` holds `logits` (K, h, w), and `instances` and `target` (1, h, w) where they were run.
    """

    card: Card
    outputs: dict[str, Planes]

    @property
    def logits(self) -> Planes:
        return self.outputs["logits"]

    @cached_property
    def classes(self) -> NDArray[np.uint8]:
        return best_class(self.logits)[0]

    @cached_property
    def leaf_probability(self) -> NDArray[np.float32]:
        odds = np.exp(self.logits - self.logits.max(axis=0))
        return np.asarray(odds[~self.card.is_background].sum(axis=0) / odds.sum(axis=0), np.float32)

    @cached_property
    def instances(self) -> NDArray[np.int32]:
        """An id for each leaf, not consecutive. A main leaf is cut out of the others, as one."""
        leaves = split_leaves(without_faint_clumps(self.leaf_probability), self.outputs.get("instances"))
        return leaves if self._main_leaf is None else np.where(self._main_leaf, leaves.max() + 1, leaves)

    @property
    def target_probability(self) -> NDArray[np.float32] | None:
        if self._main_leaf is not None:
            return self._main_leaf.astype(np.float32)
        return sigmoid(self.outputs["target"][0]) if "target" in self.outputs else None

    @cached_property
    def _main_leaf(self) -> NDArray[np.bool_] | None:
        if "target" not in self.outputs:
            return None
        contact = self.outputs["instances"][0] if "instances" in self.outputs else None
        return main_leaf_mask(sigmoid(self.outputs["target"][0]), self.leaf_probability, contact)


def working_size(card: Card, height: int, width: int) -> tuple[int, int]:
    """The size at which a model sees a photo."""
    side_px = card.photo_side_px or min(LARGEST_SIDE_PX, (height * width) ** 0.5)
    return shrunk(height, width, photo_shrink(height, width, side_px))


def segment_photo(
    model: Model, rgb: NDArray[np.uint8], *, alone: bool = True, twice: bool = False, main_leaf: bool = False
) -> PhotoScores:
    """Run a model on an upright photo (H, W, 3). With `alone=False` it uses one core.

    `twice` averages with the photo turned upside down. `main_leaf` makes that leaf one instance, if the
    model learned it.
    """
    seen = working_size(model.card, rgb.shape[0], rgb.shape[1])
    # Halving 8-bit values is much cheaper.
    while rgb.shape[0] >= 2 * seen[0] and rgb.shape[1] >= 2 * seen[1]:
        half = rgb.shape[1] // 2, rgb.shape[0] // 2
        rgb = np.asarray(cv2.resize(rgb, half, interpolation=cv2.INTER_AREA), np.uint8)
    bands = model.usable_bands(RGB, model.path)
    pixels = Pixels(np.stack([rgb[:, :, RGB.index(band)] for band in bands]), np.ones(rgb.shape[:2], bool))
    photo = _Photo(model, ArrayImagery(Path("The photo"), bands, pixels), pixels, alone)
    outputs = photo.outputs(seen, _LEAF_OUTPUTS, twice=twice)
    if main_leaf and "target" in model.card.outputs:
        side_px = model.card.target_side_px
        smaller = shrunk(*seen, photo_shrink(*seen, side_px)) if side_px else seen
        (target,) = photo.outputs(smaller, ["target"], twice=True)["target"]
        outputs["target"] = np.asarray(cv2.resize(target, seen[::-1]), np.float32)[None]
    return PhotoScores(model.card, outputs)


def segment_pixels(model: Model, source: Location, pixels: Pixels, bands: tuple[str, ...]) -> PhotoScores:
    """Run a model on a whole image that holds its `bands`."""
    photo = _Photo(model, ArrayImagery(source, bands, pixels), pixels, alone=True)
    seen = working_size(model.card, *pixels.valid.shape)
    return PhotoScores(model.card, photo.outputs(seen, _LEAF_OUTPUTS, twice=False))


@dataclass(frozen=True)
class _Photo:
    model: Model
    imagery: ArrayImagery
    pixels: Pixels
    alone: bool

    def outputs(self, seen: tuple[int, int], wanted: Sequence[str], *, twice: bool) -> dict[str, Planes]:
        """Those `wanted` outputs that the network has, when it sees the photo at a size, at that size."""
        card = self.model.card
        names = [name for name in wanted if name in card.outputs]
        divisors = band_divisors(card.scaling, self.imagery, self.imagery.bands)
        pixels = rescale(self.pixels, list(divisors.values()), seen)
        outputs = self._run(pixels, names)
        if twice:
            turned = self._run(Pixels(pixels.values[:, ::-1, ::-1], pixels.valid[::-1, ::-1]), names)
            outputs = {name: (outputs[name] + turned[name][:, ::-1, ::-1]) / 2 for name in names}
        return outputs

    def _run(self, pixels: Pixels, names: list[str]) -> dict[str, Planes]:
        card, bands = self.model.card, self.imagery.bands
        seen = pixels.valid.shape[0], pixels.valid.shape[1]
        image = network_input(pixels, bands, padded(seen, card.size_multiple))
        outputs = self.model.run(image, bands, names, alone=self.alone)
        if "instances" in outputs:  # The offsets serve only in training.
            outputs["instances"] = outputs["instances"][:1]
        return {
            name: np.stack([enlarge(plane, card.outputs[name], seen, seen) for plane in output])
            for name, output in outputs.items()
        }
