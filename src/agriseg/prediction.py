"""Class ids for images, as PNG files."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL.Image import fromarray
from PIL.PngImagePlugin import PngImageFile, PngInfo

from agriseg.errors import InputError
from agriseg.imagery.open import IMAGE_SUFFIXES, open_imagery
from agriseg.jobs.batch import Batch, Input, PathLike, Progress, find_inputs, no_progress, run_batch
from agriseg.jobs.outputs import require_own_result, source_id, whole
from agriseg.models.classify import LARGEST_PHOTO_PIXELS, classify
from agriseg.models.model import ModelLike, load_model

SOURCE_KEY = "agriseg-source"


@dataclass(frozen=True)
class Prediction:
    source: Path
    mask: Path
    notes: list[str]


def predict(
    model: ModelLike,
    images: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    bands: Sequence[str] | None = None,
    gsd_m: float | None = None,
    progress: Progress = no_progress,
) -> Batch[Prediction]:
    """Write `output/<stem>.png` for each image: class ids at its upright size, 255 outside the imagery."""
    loaded, folder = load_model(model), Path(output)

    def predict_one(item: Input) -> Prediction:
        result = Prediction(item.path, folder / f"{item.name}.png", [])
        with closing(open_imagery(item.path, bands, gsd_m)) as imagery:
            if result.mask.exists():
                require_own_result(result.mask, _recorded_source(result.mask), item.path)
            if imagery.height * imagery.width > LARGEST_PHOTO_PIXELS:
                limit = LARGEST_PHOTO_PIXELS // 10**6
                raise InputError(f"{item.path}: the limit for a PNG is {limit} megapixels. Use agriseg map.")
            classes = np.empty((imagery.height, imagery.width), np.uint8)
            for window, part in classify(loaded, imagery, result.notes):
                classes[window.slices] = part
        record = PngInfo()
        record.add_text(SOURCE_KEY, source_id(item.path))
        with whole(result.mask) as draft:
            fromarray(classes).save(draft, pnginfo=record, compress_level=1)
        return result

    return run_batch(predict_one, find_inputs(images, IMAGE_SUFFIXES, folder), progress)


def _recorded_source(mask: Path) -> str | None:
    try:
        with PngImageFile(mask) as png:
            return png.info.get(SOURCE_KEY)
    except (OSError, SyntaxError, ValueError):
        return None
