"""The colours of leaf and ground near each place in a photo, and how well they tell the two apart."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float32]

NOISE_LEVELS = 4.0
COLOUR_BLEED = 0.03
"""Cameras and JPEG smear colour across an edge by about this share of its contrast."""
SHADING = 0.08
"""Even where no shadow is seen nearby, the ground may darken by this share toward a leaf."""
FARTHER_WEIGHT = 0.1


@dataclass(frozen=True)
class Colours:
    """Per tile (N), the moments (N, 4, 4) of nearby leaf and ground colours, each written (r, g, b, 1)."""

    leaf_moments: Floats
    ground_moments: Floats

    def __getitem__(self, tiles: NDArray[np.bool_]) -> Colours:
        return Colours(self.leaf_moments[tiles], self.ground_moments[tiles])

    @property
    def ground(self) -> Floats:
        return self.ground_moments[:, 3, :3]

    @property
    def contrast(self) -> Floats:
        return self.leaf_moments[:, 3, :3] - self.ground

    @property
    def ground_roughness(self) -> Floats:
        """The ground's spread as a share of the contrast. Paper is under 0.1, and soil far above it."""
        variance = np.einsum("nii->n", self.ground_moments[:, :3, :3]) - _squared(self.ground)
        return np.asarray(np.sqrt((variance.clip(min=0) + NOISE_LEVELS**2) / (_squared(self.contrast) + 1)))

    def leaf_share(self, colours: Floats) -> Floats:
        """Where colours (N, n, 3) lie on the way from ground (0) to leaf (1)."""
        toward_leaf = self.contrast / (_squared(self.contrast)[:, None] + 1)
        return np.asarray(
            (colours @ toward_leaf[..., None])[..., 0] - (self.ground * toward_leaf).sum(axis=1)[:, None]
        )

    def discriminant(self) -> Discriminant:
        """Fisher's: it discounts the ways in which leaf and ground vary, such as shadows and veins."""
        spread = (
            _covariance(self.leaf_moments)
            + _covariance(self.ground_moments)
            + SHADING**2 * _outer(self.ground)
        )
        noise = NOISE_LEVELS**2 + COLOUR_BLEED**2 * _squared(self.contrast)
        whiten = _whitening(spread + noise[:, None, None] * np.eye(3, dtype=np.float32))
        step = (whiten @ self.contrast[..., None])[..., 0]
        separation = np.sqrt(_squared(step) + np.float32(1e-6))
        # A reflection that turns the step onto the first axis leaves the two others for what is neither.
        mirror = step / separation[:, None]
        side = np.where(mirror[:, 0] < 0, -1, 1).astype(np.float32)
        mirror[:, 0] += side
        axes = (np.eye(3, dtype=np.float32) - 2 * _outer(mirror) / _squared(mirror)[:, None, None]) @ whiten
        axes[:, 0] *= (-side / separation)[:, None]
        return Discriminant(axes, axes @ self.ground[..., None], separation)


@dataclass(frozen=True)
class Discriminant:
    """Per tile (N). `separation` is the distance from ground to leaf colour in standard deviations."""

    axes: Floats
    origin: Floats
    separation: Floats

    def __getitem__(self, tiles: NDArray[np.intp]) -> Discriminant:
        return Discriminant(self.axes[tiles], self.origin[tiles], self.separation[tiles])

    def judge(self, colours: NDArray[np.uint8]) -> tuple[Floats, Floats]:
        """For colours (N, n, 3): the share of leaf in each, and its squared distance from any mixture."""
        along = self.axes @ colours.astype(np.float32).transpose(0, 2, 1)
        along -= self.origin
        return along[:, 0], along[:, 1] ** 2 + along[:, 2] ** 2


def nearby_colours(
    samples: Floats, is_leaf: NDArray[np.bool_], is_ground: NDArray[np.bool_], grid: tuple[int, int]
) -> Colours:
    """Learn from sample colours (N, n, 3) of a grid of tiles, and which of them (N, n) are surely what."""
    extended = np.concatenate([samples, np.ones((*samples.shape[:2], 1), np.float32)], axis=2)

    def moments(chosen: NDArray[np.bool_]) -> Floats:
        sums = (extended * chosen[..., None]).transpose(0, 2, 1) @ extended
        near = _spread(sums.reshape(*grid, 16)).reshape(-1, 4, 4)
        return np.asarray(near / np.maximum(near[:, 3:, 3:], 1e-30))

    return Colours(moments(is_leaf), moments(is_ground))


def _spread(sums: Floats) -> Floats:
    """Sum over the neighbouring tiles; where those hold nothing, ever farther ones take over."""
    near = np.asarray(cv2.blur(sums, (3, 3), borderType=cv2.BORDER_CONSTANT), np.float32)
    if max(sums.shape[:2]) <= 2:
        return near
    farther = cv2.pyrUp(_spread(np.asarray(cv2.pyrDown(near), np.float32)), dstsize=sums.shape[1::-1])
    return np.asarray(cv2.scaleAdd(farther, FARTHER_WEIGHT, near), np.float32)


def _whitening(covariance: Floats) -> Floats:
    """The inverse of the Cholesky factor, written out because LAPACK is slow on many 3×3 matrices."""
    unit = np.eye(3, dtype=np.float32)[..., None]
    (rr, _, _), (rg, gg, _), (rb, gb, bb) = covariance.transpose(1, 2, 0)
    red = unit[0] / np.sqrt(rr)
    green_red, blue_red = rg * red[0], rb * red[0]
    green = (unit[1] - green_red * red) / np.sqrt(gg - green_red**2)
    blue_green = (gb - green_red * blue_red) * green[1]
    blue = (unit[2] - blue_red * red - blue_green * green) / np.sqrt(bb - blue_red**2 - blue_green**2)
    return np.ascontiguousarray(np.array([red, green, blue]).transpose(2, 0, 1))


def _covariance(moments: Floats) -> Floats:
    return moments[:, :3, :3] - _outer(moments[:, 3, :3])


def _outer(vectors: Floats) -> Floats:
    return vectors[:, :, None] * vectors[:, None, :]


def _squared(vectors: Floats) -> Floats:
    return np.asarray(np.einsum("ni,ni->n", vectors, vectors))
