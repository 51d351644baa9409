"""Class maps of fields whose rows and gaps are known exactly, at 2 cm per pixel."""

import cv2
import numpy as np

GSD_M = 0.02


def row_map(size_m=(12, 14), spacing_m=0.5, angle=0.4, bend_per_m=0.0, width_m=0.14, gaps=()):
    """Crop (1) in rows through the centre. `gaps` are (row number, from, to), in metres along the row."""
    y, x = (np.mgrid[: round(size_m[0] / GSD_M), : round(size_m[1] / GSD_M)] + 0.5) * GSD_M
    turned = (x - size_m[1] / 2 + 1j * (y - size_m[0] / 2)) * np.exp(-1j * angle)
    along, across = turned.real, turned.imag - bend_per_m * turned.real**2
    row = np.round(across / spacing_m)
    crop = np.abs(across - row * spacing_m) < width_m / 2
    for number, start, stop in gaps:
        crop &= ~((row == number) & (along > start) & (along < stop))
    return crop.astype(np.uint8)


def scattered(shape, count, radius_px=3, seed=0):
    plants = np.zeros(shape, np.uint8)
    for row, col in np.random.default_rng(seed).integers(0, shape, (count, 2)).tolist():
        cv2.circle(plants, (col, row), radius_px, 1, -1)
    return plants
