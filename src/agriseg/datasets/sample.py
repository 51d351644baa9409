"""The one form that every label format is read into."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from agriseg.imagery.pixels import Imagery, Window


@dataclass(frozen=True)
class Labels:
    """The truth for a window (H, W): class ids with NODATA where unlabelled, and object ids with 0 for none.

    `target` marks the photo's main leaf, where the labels tell it from other leaves.
    """

    classes: NDArray[np.uint8]
    instances: NDArray[np.int32] | None = None
    target: NDArray[np.bool_] | None = None


@dataclass(frozen=True)
class Sample:
    """One labelled image, tile or whole mosaic. Nothing is read until it is asked for.

    Samples of one `group` (a plant, a field, copies of a photo) never lie on both sides of a split.
    """

    name: str
    group: str
    open_image: Callable[[], Imagery]
    read_labels: Callable[[Window], Labels]


@dataclass(frozen=True)
class Dataset:
    """Samples and the names of their classes. `validation` is the dataset's own split, if it has one."""

    path: Path
    classes: tuple[str, ...]
    samples: tuple[Sample, ...]
    validation: tuple[Sample, ...] = ()
