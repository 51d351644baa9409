"""One window through the network, and its outputs back onto the window's own pixels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.pixels import Pixels, Window
from agriseg.models.model import Model, Planes
from agriseg.models.prepare import padded, prepared, shrunk
from agriseg.models.scores import enlarge


@dataclass(frozen=True)
class Seen:
    """The network's `outputs` for the imaged `part` of a window of `shape`.

    It saw that part at `size`. `valid` is at that size too, with the padding that the network needs.
    """

    outputs: Mapping[str, Planes]
    valid: NDArray[np.bool_]
    size: tuple[int, int]
    part: Window
    shape: tuple[int, int]


@dataclass(frozen=True)
class WindowScorer:
    """`divisors` are by band, in the network's order. `cell_px` input pixels make one `size_multiple`."""

    model: Model
    divisors: Mapping[str, float]
    cell_px: tuple[int, int]
    outputs: Sequence[str]
    tta: bool

    def see(self, pixels: Pixels, alone: bool) -> Seen:
        """The first bands of `pixels` are the network's."""
        card, bands = self.model.card, tuple(self.divisors)
        height, width = pixels.valid.shape
        part = Window(0, 0, height, width) if card.fixed_window else self._imaged_part(pixels.valid)
        imaged = Pixels(pixels.values[: len(bands), *part.slices], pixels.valid[part.slices])
        shrink = self.cell_px[0] / card.size_multiple, self.cell_px[1] / card.size_multiple
        size = shrunk(part.height, part.width, shrink)
        room = padded(size, card.window_px if card.fixed_window else card.size_multiple)
        image = prepared(imaged, list(self.divisors.values()), bands, size, room)
        return Seen(self._run(image.values, bands, alone), image.valid, size, part, (height, width))

    def on_pixels(self, seen: Seen, logits: Planes) -> Planes:
        """The `logits`, which stand in for the network's own, and then any gate."""
        outputs, strides = {**seen.outputs, "logits": logits}, self.model.card.outputs
        planes = [(plane, strides[name]) for name, output in outputs.items() for plane in output]
        scores = np.zeros((len(planes), *seen.shape), np.float32)
        for score, (plane, stride) in zip(scores, planes, strict=True):
            score[seen.part.slices] = enlarge(plane, stride, seen.size, (seen.part.height, seen.part.width))
        return scores

    def _imaged_part(self, valid: NDArray[np.bool_]) -> Window:
        """It starts on a cell's corner, so that the network's grid stays where it is."""
        left, top, width, height = cv2.boundingRect(np.ascontiguousarray(valid).view(np.uint8))
        above, before = top % self.cell_px[0], left % self.cell_px[1]
        return Window(top - above, left - before, height + above, width + before)

    def _run(self, image: Planes, bands: Sequence[str], alone: bool) -> dict[str, Planes]:
        outputs = self.model.run(image, bands, self.outputs, alone=alone)
        if not self.tta:
            return outputs
        other_views = [(turns, flip) for flip in (1, -1) for turns in range(4)][1:]
        for turns, flip in other_views:
            view = np.ascontiguousarray(np.rot90(image[:, ::flip], turns, (1, 2)))
            for name, output in self.model.run(view, bands, self.outputs, alone=alone).items():
                outputs[name] += np.rot90(output, -turns, (1, 2))[:, ::flip]
        return {name: total / np.float32(len(other_views) + 1) for name, total in outputs.items()}
