"""Where each leaf lies in a map of ids, so that the work on it need not cover the whole map."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.pixels import Window


def boxes_of(ids: NDArray[Any]) -> dict[int, Window]:
    """The tight box of each id above 0 in a map (H, W), in the order of the ids."""
    # Only the cells at either end of a run of one id can set its box.
    is_end = np.ones(ids.shape, np.bool_)
    is_end[:, 1:-1] = (ids[:, 1:-1] != ids[:, :-2]) | (ids[:, 1:-1] != ids[:, 2:])
    rows, cols = np.divmod(np.flatnonzero(is_end), ids.shape[1])
    owners = ids[rows, cols]
    order = np.argsort(owners)
    found, starts = np.unique(owners[order], return_index=True)
    places = np.stack([rows, cols], axis=1)[order]
    first, last = np.minimum.reduceat(places, starts), np.maximum.reduceat(places, starts)
    boxes = np.hstack([first, last - first + 1]).tolist()
    return {number: Window(*box) for number, box in zip(found.tolist(), boxes, strict=True) if number}
