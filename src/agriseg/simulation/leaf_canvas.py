"""A picture and its labels, built up from the back to the front and then photographed."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from agriseg.simulation.leaf_cutouts import BACKGROUND, Cutout, resized
from agriseg.simulation.texture import (
    Array,
    blur,
    direction,
    fractal_noise,
    log_uniform,
    mix,
    noise,
    ramp,
    shade,
    shifted,
    through_jpeg,
    to_bytes,
)

Shape = tuple[int, int]


@dataclass(frozen=True)
class LeafScene:
    """A uint8 photo (H, W, 3) and its truth.

    `classes` index CLASSES, with NODATA where real material had no label. `instances` number the visible
    part of each leaf from 1. `target` is the main leaf: empty without leaves, None if no leaf stands out.
    """

    rgb: NDArray[np.uint8]
    classes: NDArray[np.uint8]
    instances: NDArray[np.int32]
    target: NDArray[np.bool_] | None


class Canvas:
    """Positions are x + iy in pixels. Everything casts its shadow the same way, or not at all."""

    def __init__(self, rng: Generator, ground: Array) -> None:
        self.rng = rng
        self.rgb = ground
        self.shape: Shape = ground.shape[0], ground.shape[1]
        self.side_px = float(np.sqrt(self.shape[0] * self.shape[1]))
        self.centre = complex(self.shape[1], self.shape[0]) / 2
        self.classes = np.zeros(self.shape, np.uint8)
        self.instances = np.zeros(self.shape, np.int32)
        self.leaves = 0
        self.shadow_depth = rng.uniform(0.1, 0.65) * (rng.random() < 0.8)
        self.shadow_reach = direction(rng) * log_uniform(rng, 0.01, 0.12)
        self.shadow_softness = log_uniform(rng, 0.008, 0.08)

    @property
    def is_pale(self) -> bool:
        return float(self.rgb[::8, ::8].mean()) > 0.55

    def anywhere(self, margin: float = 0) -> complex:
        """A random position, at least `margin` of the frame from its edges."""
        x, y = self.rng.uniform(margin, 1 - margin, 2)
        return complex(x * self.shape[1], y * self.shape[0])

    def cover(self, paint: Array, alpha: Array, lift_px: float = 0) -> None:
        """Add something that is not a leaf, in one colour or as a full-size picture."""
        if lift_px:
            self.rgb = self._shadowed(self.rgb, alpha, lift_px)
        self.rgb = mix(self.rgb, paint, alpha)
        hidden = alpha > 0.5
        self.classes[hidden] = BACKGROUND
        self.instances[hidden] = 0

    def lay(
        self,
        leaf: Cutout,
        base: complex,
        reach: complex,
        *,
        squash: float = 1,
        gain: float = 1,
        apart: bool = False,
    ) -> bool:
        """Lay a leaf from `base` to `base + reach`, its width times `squash` (negative turns it over).

        Gives False, and lays nothing, if it misses the frame or has to be `apart` and would touch another.
        """
        if abs(reach) < 0.6 * leaf.length_px:
            leaf = resized(leaf, abs(reach))
        along = reach / leaf.length_px
        across = 1j * along * squash
        origin = base - along * leaf.base.real - across * leaf.base.imag
        height, width = leaf.alpha.shape
        corners = origin + along * width * np.array([0, 1, 0, 1]) + across * height * np.array([0, 0, 1, 1])
        lift_px = min(abs(reach), self.side_px / 2) * self.rng.uniform(0.4, 1.3)
        box = self._box_around(corners, lift_px)
        top, left = box[0].start, box[1].start
        size = box[1].stop - left, box[0].stop - top
        if min(size) <= 0:
            return False
        warp = np.array(
            [[along.real, across.real, origin.real - left], [along.imag, across.imag, origin.imag - top]]
        )
        alpha = cv2.warpAffine(leaf.alpha, warp, size)
        inside = alpha > 0.5
        if not inside.any() or (apart and self.instances[box][blur(alpha, 1) > 0].any()):
            return False
        if abs(along) > 1.3:
            alpha = ramp(alpha, 0.5 - 0.65 / abs(along), 0.5 + 0.65 / abs(along))
        rgb = cv2.warpAffine(leaf.rgb * float(gain), warp, size, borderMode=cv2.BORDER_REPLICATE)
        classes = cv2.warpAffine(
            leaf.classes, warp, size, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE
        )
        self.rgb[box] = mix(self._shadowed(self.rgb[box], alpha, lift_px), rgb, alpha)
        self.leaves += 1
        np.copyto(self.classes[box], classes, where=inside)
        np.copyto(self.instances[box], self.leaves, where=inside)
        return True

    def _box_around(self, corners: Array, lift_px: float) -> tuple[slice, slice]:
        """The rows and columns that a leaf and its shadow can reach."""
        room = 2 + lift_px * (abs(self.shadow_reach) + 2 * self.shadow_softness) * (self.shadow_depth > 0)
        rows, cols = (
            slice(max(0, int(places.min() - room)), min(side, int(places.max() + room)))
            for places, side in zip((corners.imag, corners.real), self.shape, strict=True)
        )
        return rows, cols

    def _shadowed(self, rgb: Array, alpha: Array, lift_px: float) -> Array:
        if not self.shadow_depth:
            return rgb
        shift = self.shadow_reach * lift_px
        moved = shifted(alpha, shift.real, shift.imag, cv2.BORDER_CONSTANT)
        return shade(rgb, 1 - self.shadow_depth * blur(moved, self.shadow_softness * lift_px))

    def recede(self, blur_px: float, gain: float) -> None:
        """Push all that is there so far out of focus and into the shade."""
        self.rgb = blur(self.rgb, blur_px) * float(gain)

    def dapple(self) -> None:
        """Patches of sun and shade, whose edges cross leaves and ground alike."""
        rng = self.rng
        field = fractal_noise(rng, self.shape, self.side_px * log_uniform(rng, 0.12, 0.7), 0.35)
        edge, softness = rng.uniform(-0.7, 0.7), log_uniform(rng, 0.04, 0.6)
        in_shade = np.diag(np.array([0.92, 1, 1.12]) * rng.uniform(0.4, 0.8))
        sunlit = ramp(field, edge - softness, edge + softness)
        self.rgb = mix(cv2.transform(self.rgb, in_shade), self.rgb * rng.uniform(1, 1.4), sunlit)

    def photograph(self, blur_px: float, target: int | None) -> LeafScene:
        """Finish the scene. `target` is what `leaves` was once the main leaf was laid."""
        photo = self._through_a_camera(blur_px)
        visible = np.bincount(self.instances.ravel(), minlength=self.leaves + 1) > 0
        visible[0] = False
        instances = np.cumsum(visible, dtype=np.int32)[self.instances]
        if visible.sum() <= 1:
            return LeafScene(photo, self.classes, instances, instances > 0)
        return LeafScene(photo, self.classes, instances, self.instances == target if target else None)

    def _through_a_camera(self, blur_px: float) -> Array:
        rng = self.rng
        rgb = shade(self.rgb, 1 + noise(rng, self.shape, self.side_px) * rng.uniform(0, 0.09))
        rgb = cv2.transform(rgb, np.diag(np.exp(rng.normal(0, 0.035, 3) + rng.normal(0, 0.07))))
        exposure = np.clip(rng.uniform(0.4, 0.8) / np.quantile(rgb[::6, ::6].max(axis=2), 0.97), 1, 2.5)
        rgb = blur(rgb, blur_px) * float(exposure)
        if rng.random() < 0.3:
            sharpening = rng.uniform(0.3, 1)
            rgb = cv2.addWeighted(rgb, 1 + sharpening, blur(rgb, 1.2), -sharpening, 0)
        grain = noise(rng, self.shape, rng.uniform(0.8, 2)) * log_uniform(rng, 0.002, 0.02)
        photo = to_bytes(rgb + cv2.cvtColor(grain, cv2.COLOR_GRAY2RGB))
        if rng.random() < 0.5:
            stored = through_jpeg(photo[..., ::-1], quality=int(rng.integers(45, 95)))
            photo = np.ascontiguousarray(stored[..., ::-1])
        return photo
