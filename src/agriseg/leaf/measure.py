"""Measure every leaf in a batch of photos."""

import threading
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
from numpy.typing import NDArray

from agriseg.errors import InputError
from agriseg.imagery.bands import RGB
from agriseg.imagery.photo import Photo, open_photo
from agriseg.jobs.batch import Input, PathLike, Progress, core_count, no_progress, run_batch
from agriseg.leaf import folder, results
from agriseg.leaf.preview import draw_preview
from agriseg.leaf.pyramid import Pyramid
from agriseg.leaf.references import ScaleFinder, scale_finder
from agriseg.leaf.results import MASKS, PREVIEWS, LeafMeasurements, MeasuredPhoto
from agriseg.leaf.scale import NoScale
from agriseg.leaf.survey import survey_photo
from agriseg.models.model import Model, ModelLike, load_model

MAX_WORKERS = 8
HUGE_PHOTO_PX = 60e6
"""Larger photos take turns, since each needs gigabytes."""
_HUGE_PHOTO_TURN = threading.Lock()


def measure_leaves(
    photos: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    model: ModelLike = "leaf",
    dpi: float | None = None,
    px_per_cm: float | None = None,
    scale: str | None = None,
    target: bool = False,
    progress: Progress = no_progress,
) -> LeafMeasurements:
    """Write `leaves.csv`, `photos.csv`, `masks/` and `report.html` for photos, or folders of them.

    The scale is `dpi`, `px_per_cm`, or a reference in each photo: "sheet" (the default), "dots:17cm" or
    "square:2cm". With `target`, only each photo's main leaf is kept. Unreadable photos are listed in
    the result's `failures`.
    """
    find_scale, output = scale_finder(dpi, px_per_cm, scale), Path(output)
    inputs = folder.find_photos(photos, output)
    folder.require_replaceable(output, inputs)
    network = load_model(model)
    if not set(network.card.bands) <= {*RGB, *network.card.optional_bands}:
        raise InputError(f"{network.path}: this model needs more bands than a photo has. Use a leaf model.")
    workers = min(core_count(), MAX_WORKERS, len(inputs))
    with folder.drafted(output) as draft:
        run = _Run(network, find_scale, target, draft, alone=workers == 1)
        batch = run_batch(run.measure, inputs, progress, workers)
        if not batch.results:
            raise InputError("\n".join(["No photo could be read.", *(bad.message for bad in batch.failures)]))
        measured = LeafMeasurements(output, batch.results, batch.failures)
        results.write_leaves_csv(draft / results.LEAVES_CSV, measured.photos)
        results.write_photos_csv(draft / results.PHOTOS_CSV, measured.photos)
        results.write_report(draft / results.REPORT, measured, network.name)
        folder.write_record(draft, measured.photos)
    return measured


@dataclass(frozen=True)
class _Run:
    model: Model
    find_scale: ScaleFinder
    target: bool
    draft: Path
    alone: bool

    def measure(self, item: Input) -> MeasuredPhoto:
        photo = open_photo(item.path)
        with _HUGE_PHOTO_TURN if photo.height * photo.width > HUGE_PHOTO_PX else nullcontext():
            return self._measure(item, photo)

    def _measure(self, item: Input, photo: Photo) -> MeasuredPhoto:
        rgb, valid = photo.rgb_and_valid()
        pyramid = Pyramid.of(rgb)
        scale = self.find_scale(pyramid)
        survey = survey_photo(self.model, pyramid, valid, scale, target=self.target, alone=self.alone)
        mask, preview = f"{MASKS}/{item.name}.png", f"{PREVIEWS}/{item.name}.jpg"
        _write_image(self.draft / mask, survey.numbers)
        picture = cv2.cvtColor(draw_preview(pyramid, survey, scale), cv2.COLOR_RGB2BGR)
        _write_image(self.draft / preview, picture, cv2.IMWRITE_JPEG_QUALITY, 82)
        reasons = (
            [scale.reason] if isinstance(scale, NoScale) else [leaf.no_scale_reason for leaf in survey.leaves]
        )
        return MeasuredPhoto(
            photo=str(item.name.with_name(item.path.name)),
            source=item.path,
            mask=mask,
            preview=preview,
            height_px=photo.height,
            width_px=photo.width,
            taken=photo.taken,
            scale_source=None if isinstance(scale, NoScale) else scale.source,
            no_scale_reason=next(filter(None, reasons), None),
            leaves=survey.leaves,
        )


def _write_image(path: Path, pixels: NDArray[Any], *settings: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, pixels, settings)[1].data)
