"""From a network's outputs back to pixels: enlarging, and picking classes."""

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.models.prepare import resize


def enlarge(
    plane: NDArray[np.float32], stride: int, seen: tuple[int, int], size: tuple[int, int]
) -> NDArray[np.float32]:
    """Interpolate an output to `size`, dropping the padding beyond the `seen` input pixels."""
    if stride > 1:
        plane = np.asarray(
            cv2.resize(plane, None, fx=stride, fy=stride, interpolation=cv2.INTER_LINEAR), np.float32
        )
    return resize(plane[: seen[0], : seen[1]], size)


def best_class(logits: NDArray[np.float32]) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """The class with the highest logit (K, H, W), and that logit. Far faster than argmax across planes."""
    classes = np.zeros(logits.shape[1:], np.uint8)
    highest = logits[0].copy()
    for index in range(1, len(logits)):
        np.maximum(classes, (logits[index] > highest).view(np.uint8) * np.uint8(index), out=classes)
        np.maximum(highest, logits[index], out=highest)
    return classes, highest


def probability_of_best(logits: NDArray[np.float32], highest: NDArray[np.float32]) -> NDArray[np.float32]:
    total = np.zeros_like(highest)
    for plane in logits:
        gap = plane - highest
        total += np.exp(gap, out=gap)
    return np.reciprocal(total, out=total)


def sigmoid(logit: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(0.5 + 0.5 * np.tanh(logit / 2), np.float32)
