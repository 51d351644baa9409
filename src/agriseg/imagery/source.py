"""What an opened file tells beyond its pixels: its place, its bands' origins and what its values mean."""

from collections.abc import Mapping, Sequence
from typing import Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.ground import Grid
from agriseg.imagery.pixels import Imagery, Window

Radiometry: TypeAlias = Literal["reflectance", "counts", "mixed"]
"""What band values are. `mixed` bands are on different scales, so that a ratio of them means nothing."""

_SAMPLE_SIDE_PX = 32
_BRIGHTEST_REFLECTANCE = 2.0


class Source(Imagery, Protocol):
    """Imagery from `open_imagery`."""

    @property
    def grid(self) -> Grid: ...

    @property
    def band_origins(self) -> Mapping[str, str]:
        """For each named band, where it is and how its name is known: `band 3, by its description`."""

    @property
    def band_problem(self) -> str | None:
        """Why no band could be named, and what to pass."""

    @property
    def notes(self) -> Sequence[str]:
        """Choices made in reading the file that the user should know of."""

    @property
    def tags(self) -> Mapping[str, str]: ...

    @property
    def cache_bytes(self) -> int:
        """The GDAL block cache with which a pass over the image decodes everything once."""


def sample_windows(height: int, width: int, per_side: int = 8) -> list[Window]:
    """Small windows spread evenly over an image, or the whole of a small one."""
    if height * width <= (4 * per_side * _SAMPLE_SIDE_PX) ** 2:
        return [Window(0, 0, height, width)]
    tall, wide = min(height, _SAMPLE_SIDE_PX), min(width, _SAMPLE_SIDE_PX)
    shares = (np.arange(per_side) + 0.5) / per_side
    return [
        Window(int(down * (height - tall)), int(across * (width - wide)), tall, wide)
        for down in shares
        for across in shares
    ]


def sample_values(imagery: Imagery, bands: Sequence[str]) -> NDArray[np.float32]:
    """Valid pixels (C, N) from all over the image. N is 0 if the sample met none."""
    for per_side in (6, 24):
        reads = (
            imagery.read(window, bands) for window in sample_windows(imagery.height, imagery.width, per_side)
        )
        values = np.concatenate([pixels.values[:, pixels.valid] for pixels in reads], axis=1)
        if values.size:
            break
    return values.astype(np.float32)


def radiometry(imagery: Imagery, bands: Sequence[str]) -> Radiometry:
    """Judge from their values whether `bands` are reflectance, raw counts, or on different scales."""
    if len({imagery.read(Window(0, 0, 1, 1), [band]).values.dtype for band in bands}) > 1:
        return "mixed"
    values = sample_values(imagery, bands)
    if not values.size:
        return "counts"
    brightest = np.percentile(values, 99, axis=1).max()
    dimmest = values.max(axis=1).min()
    # Stacking hides the bands' own types: one band stays within 1 or 255 while another goes far beyond.
    if any(dimmest <= top and brightest > 4 * top for top in (_BRIGHTEST_REFLECTANCE, 255)):
        return "mixed"
    fractional = bool(np.any(values != np.round(values)))
    return "reflectance" if fractional and brightest <= _BRIGHTEST_REFLECTANCE else "counts"
