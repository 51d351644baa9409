"""What a drone's camera and the stitching make of a scene."""

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.simulation.field import BANDS, FieldScene
from agriseg.simulation.texture import log_uniform, shifted, through_jpeg


def photograph(rng: np.random.Generator, scene: FieldScene) -> NDArray[np.uint8]:
    """Record all of BANDS as (5, H, W): the visible ones come from a photo camera or from one lens each."""
    is_photo = rng.random() < 0.5
    blur_px = log_uniform(rng, 0.45, 1.1)
    offsets_px = rng.normal(0, rng.exponential(0.28), (len(BANDS), 2))
    offsets_px[:3] *= not is_photo
    planes = [
        cv2.GaussianBlur(shifted(plane, *offset_px), (0, 0), blur_px * rng.uniform(0.9, 1.15))
        for plane, offset_px in zip(scene.reflectance.transpose(2, 0, 1).copy(), offsets_px, strict=True)
    ]
    light = np.stack(planes).astype(np.float32)
    signal = _sensor_counts(rng, light)
    if is_photo:
        signal[:3] = _photo_tones(rng, light[:3])
    signal += rng.standard_normal(signal.shape, np.float32) * float(signal.mean() * rng.uniform(0, 0.025))
    counts = np.clip(signal * 255, 0, 255).astype(np.uint8)
    if rng.random() < 0.6:
        # Three bands at a time are stored as a colour JPEG, which smears their differences.
        stored = [0, 1, 2] if is_photo else [2, 1, 4]
        picture = through_jpeg(np.dstack(list(counts[stored])), quality=int(rng.integers(70, 96)))
        counts[stored] = picture.transpose(2, 0, 1)
    return _from_higher_up(counts, rng.uniform(1.4, 3.5)) if rng.random() < 0.15 else counts


def _from_higher_up(counts: NDArray[np.uint8], factor: float) -> NDArray[np.uint8]:
    """Coarser imagery, enlarged to the scene's resolution."""
    coarse = (
        cv2.resize(band, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA) for band in counts
    )
    return np.array([cv2.resize(band, counts.shape[:0:-1]) for band in coarse], np.uint8)


def _sensor_counts(rng: np.random.Generator, light: NDArray[np.float32]) -> NDArray[np.float32]:
    """Calibrated reflectance, or raw counts, for which each band is exposed on its own."""
    means = light.mean(axis=(1, 2), keepdims=True)
    light = light + means * rng.uniform(0, 0.2)  # Haze and stray light.
    gains = (means.mean() / means) ** rng.choice((0, rng.uniform(0.5, 1.2)))
    exposed = light * (gains * rng.lognormal(0, 0.12, means.shape)).astype(np.float32)
    level = exposed * (rng.uniform(0.2, 0.35) / float(exposed.mean()))
    return np.asarray(level ** rng.choice((1.0, 1.0, 0.75)), np.float32)


def _photo_tones(rng: np.random.Generator, light: NDArray[np.float32]) -> NDArray[np.float32]:
    """White balance, saturation and a tone curve."""
    grey = light.mean(axis=0)
    light = grey + (light - grey) * rng.uniform(0.8, 1.35)
    balance = rng.lognormal(0, (0.1, 0.035, 0.08))[:, None, None].astype(np.float32)
    gamma = rng.uniform(0.45, 1.25)
    exposure = rng.uniform(0.25, 0.55) ** (1 / gamma) / float(grey.mean())
    return np.asarray(np.maximum(light * balance * exposure, 0) ** gamma, np.float32)
