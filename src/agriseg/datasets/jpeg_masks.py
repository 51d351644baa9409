"""The few exact colours that masks had before JPEG compression smeared them."""

from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np

from agriseg.datasets.images import spread
from agriseg.datasets.mask_files import GREY, MaskFile, count_codes, pack, unpack
from agriseg.errors import InputError

_MOST_MASKS = 60
_FLAT_RANGE = 16
"""Within an area of one class, neighbouring pixels differ by less than this."""
_DISTINCT = 36
_ROUND_LEVELS = np.array([0, 64, 128, 192, 255])
_MOST_COLOURS = 24


def original_colours(masks: Sequence[MaskFile]) -> tuple[int, ...]:
    """The colours of the masks' flat areas. Edges, where the artefacts are, have no say."""
    flat: Counter[int] = Counter()
    brightest = 0
    for mask in spread(masks, _MOST_MASKS):
        codes = mask.read_whole().astype("<i4")
        colours = codes if mask.kind == "colour" else codes * GREY
        channels = colours[..., None].view(np.uint8)
        ranges = cv2.morphologyEx(channels, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
        is_flat = cv2.inRange(ranges, np.zeros(4), np.full(4, _FLAT_RANGE - 1.0)) > 0
        flat += count_codes(colours * is_flat)
        brightest = max(brightest, int(channels.max()))
    found = [np.zeros(3, int)]
    for colour, _ in flat.most_common(2000):
        if all(np.abs(unpack(colour) - other).max() > _DISTINCT for other in found):
            found.append(unpack(colour))
    if 0 < brightest <= _DISTINCT or len(found) > _MOST_COLOURS:
        raise InputError(f"{masks[0].path}: JPEG compression has blurred its classes. Export masks as PNG.")
    if len(found) == 1:  # Thin marks have no flat area.
        found.append(np.full(3, 255))
    levels = np.array(found)
    nearest = _ROUND_LEVELS[np.abs(levels[..., None] - _ROUND_LEVELS).argmin(axis=2)]
    return tuple(pack(np.where(np.abs(levels - nearest) <= 8, nearest, levels).T).tolist())
