"""Segment a photo whole, at the size that the model trained on."""

from dataclasses import dataclass, replace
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


@dataclass(frozen=True)
class PhotoScores:
    """What the network sees in a photo, at its working size (h, w). `logits` is (K, h, w)."""

    logits: Planes
    leaf_probability: NDArray[np.float32]
    classes: NDArray[np.uint8]
    instances: NDArray[np.int32]
    target_probability: NDArray[np.float32] | None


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
    outputs = photo.outputs(seen, twice=twice)
    scores = _decode(model.card, outputs)
    if not (main_leaf and "target" in model.card.outputs):
        return scores
    side_px = model.card.target_side_px
    overview = shrunk(*seen, photo_shrink(*seen, side_px)) if side_px else seen
    target = sigmoid(cv2.resize(photo.outputs(overview, "target", twice=True)["target"][0], seen[::-1]))
    return _with_main_leaf(scores, target, outputs["instances"][0] if "instances" in outputs else None)


def segment_pixels(model: Model, source: Location, pixels: Pixels, bands: tuple[str, ...]) -> PhotoScores:
    """Run a model on a whole image that holds its `bands`."""
    photo = _Photo(model, ArrayImagery(source, bands, pixels), pixels, alone=True)
    return _decode(model.card, photo.outputs(working_size(model.card, *pixels.valid.shape)))


@dataclass(frozen=True)
class _Photo:
    model: Model
    imagery: ArrayImagery
    pixels: Pixels
    alone: bool

    def outputs(self, seen: tuple[int, int], only: str = "", *, twice: bool = False) -> dict[str, Planes]:
        """The network's outputs when it sees the photo at a size, enlarged to that size."""
        card = self.model.card
        names = [only] if only else [name for name in card.outputs if name in ("logits", "instances")]
        divisors = band_divisors(card.scaling, self.imagery, self.imagery.bands)
        pixels = rescale(self.pixels, list(divisors.values()), seen)
        outputs = self._run(pixels, names)
        if twice:
            turned = self._run(Pixels(pixels.values[:, ::-1, ::-1], pixels.valid[::-1, ::-1]), names)
            outputs = {name: (outputs[name] + turned[name][:, ::-1, ::-1]) / 2 for name in names}
        return outputs

    def _run(self, pixels: Pixels, names: list[str]) -> dict[str, Planes]:
        card, bands, (height, width) = self.model.card, self.imagery.bands, pixels.valid.shape
        seen = height, width
        image = network_input(pixels, bands, padded(seen, card.size_multiple))
        outputs = self.model.run(image, bands, names, alone=self.alone)
        if "instances" in outputs:  # The offsets serve only in training.
            outputs["instances"] = outputs["instances"][:1]
        return {
            name: np.stack([enlarge(plane, card.outputs[name], seen, seen) for plane in output])
            for name, output in outputs.items()
        }


def _decode(card: Card, outputs: dict[str, Planes]) -> PhotoScores:
    logits = outputs["logits"]
    classes, highest = best_class(logits)
    odds = np.exp(logits - highest)
    leaf = odds[~card.is_background].sum(axis=0) / odds.sum(axis=0)
    instances = split_leaves(without_faint_clumps(leaf), outputs.get("instances"))
    return PhotoScores(logits, leaf, classes, instances, None)


def _with_main_leaf(
    scores: PhotoScores, target: NDArray[np.float32], contact: NDArray[np.float32] | None
) -> PhotoScores:
    main = main_leaf_mask(target, scores.leaf_probability, contact)
    if main is None:
        return replace(scores, target_probability=target)
    instances = np.where(main, scores.instances.max() + 1, scores.instances)
    return replace(scores, instances=instances, target_probability=main.astype(np.float32))
