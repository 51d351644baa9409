"""Class maps drawn over their images."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.pixels import NODATA
from agriseg.reports.page import image_uri
from agriseg.reports.palette import class_colours

TINT = 0.35


def overlay_uri(
    picture: NDArray[Any],
    classes: NDArray[np.uint8],
    names: Sequence[str],
    instances: NDArray[Any] | None = None,
) -> str:
    """Tint and outline all classes but the first on a picture (H, W, 3) of 0 to 255. NODATA is dimmed."""
    palette = np.zeros((NODATA + 1, 3), np.uint8)
    palette[: len(names)] = np.reshape(class_colours(names), (-1, 3))
    picture = picture.clip(0, 255).astype(np.float32)
    is_tinted = (classes > 0) & (classes != NODATA)
    picture[is_tinted] += TINT * (palette[classes[is_tinted]] - picture[is_tinted])
    picture[classes == NODATA] *= 0.55
    is_rim = _rims(classes) & (is_tinted | (_rims(classes == NODATA) & (classes == 0)))
    picture[is_rim] = palette[classes[is_rim]]
    if instances is not None:
        picture[_rims(instances) & is_tinted] = 255
    return image_uri(picture.astype(np.uint8))


def _rims(ids: NDArray[Any]) -> NDArray[np.bool_]:
    spread = cv2.morphologyEx(ids.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return np.asarray(spread > 0)
