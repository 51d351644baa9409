"""Photos of flat shapes whose true sizes are known, and a model that finds the green ones."""

import cv2
import numpy as np
from fakes import colour_model

PAPER, GREEN, BROWN = (235, 235, 230), (50, 120, 40), (130, 80, 40)


def leaf_model(path):
    """It sees photos at 128 px, so that outlines are only right if they are refined."""
    colours = {"background": (170, 170, 170), "leaf": GREEN, "lesion": BROWN}
    return colour_model(path, colours, photo_side_px=128)


def paper(height=600, width=800, colour=PAPER):
    return np.full((height, width, 3), colour, np.uint8)


def ellipse(centre, radii, degrees=0):
    turn = np.exp(1j * np.linspace(0, 2 * np.pi, 720, endpoint=False))
    points = (radii[0] * turn.real + 1j * radii[1] * turn.imag) * np.exp(1j * np.radians(degrees))
    return np.stack([points.real, points.imag], axis=1) + centre


def coverage(shape, outline):
    """The share of each pixel that a polygon covers."""
    fine = np.zeros((shape[0] * 4, shape[1] * 4), np.uint8)
    corners = ((np.asarray(outline) * 4 + 1.5) * 16).round().astype(np.int32)
    cv2.fillPoly(fine, [corners], 254, shift=4)
    cv2.polylines(fine, [corners], True, 127, shift=4)  # Filling takes in the whole border.
    return cv2.resize(fine, shape[1::-1], interpolation=cv2.INTER_AREA) / np.float32(254)


def paint(rgb, outline, colour=GREEN):
    share = coverage(rgb.shape, outline)[..., None]
    rgb[:] = (rgb * (1 - share) + np.float32(colour) * share).round()
    return rgb


def tilted(rgb):
    """The picture as a camera would see it from one side."""
    height, width = rgb.shape[:2]
    flat = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]]) * np.float32([width, height])
    seen = np.float32([[0.17, 0.12], [0.86, 0.08], [0.98, 0.93], [0.03, 0.96]]) * np.float32([width, height])
    return cv2.warpPerspective(
        rgb, cv2.getPerspectiveTransform(flat, seen), (width, height), borderValue=PAPER
    )
