"""Measure every leaf in a batch of photos."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
from numpy.typing import NDArray

from agriseg.errors import InputError
from agriseg.imagery.bands import RGB
from agriseg.imagery.photo import Photo, open_photo
from agriseg.imagery.url import local_path
from agriseg.jobs.batch import Input, PathLike, Progress, Refusal, core_count, gather, no_progress
from agriseg.jobs.executor import Executor, Scheduler, open_executor
from agriseg.jobs.resume import file_stamp, fingerprint
from agriseg.leaf import folder, ledger
from agriseg.leaf.ledger import Entry
from agriseg.leaf.preview import draw_preview
from agriseg.leaf.pyramid import Pyramid
from agriseg.leaf.references import scale_finder
from agriseg.leaf.results import MASKS, PREVIEWS, LeafMeasurements, MeasuredPhoto
from agriseg.leaf.scale import NoScale, Scale
from agriseg.leaf.survey import Survey, survey_photo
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
    scheduler: Scheduler = None,
    progress: Progress = no_progress,
) -> LeafMeasurements:
    """Write `leaves.csv`, `photos.csv`, `masks/` and `report.html` for photos, or folders of them.

    The scale is `dpi`, `px_per_cm`, or a reference in each photo: "sheet" (the default), "dots:17cm" or
    "square:2cm". With `target`, only each photo's main leaf is kept. Unreadable photos are listed in
    the result's `failures`. `scheduler` is a Dask scheduler's address or a client of it. Photos that an
    earlier run measured in the same way, even one that was cut off, are not measured again.
    """
    scale_options, output = (dpi and float(dpi), px_per_cm and float(px_per_cm), scale), local_path(output)
    scale_finder(*scale_options)  # Refuses a wrong scale before any work.
    inputs = folder.find_photos(photos, output)
    folder.require_replaceable(output, inputs)
    network = load_model(model)
    if not set(network.card.bands) <= {*RGB, *network.card.optional_bands}:
        raise InputError(f"{network.path}: this model needs more bands than a photo has. Use a leaf model.")
    settings = network.digest, scale_options, target
    prints = [fingerprint(str(item.name), file_stamp(item.path), settings) for item in inputs]
    finished = ledger.finished_entries(output, set(prints))
    threads = max(1, min(core_count(), MAX_WORKERS, len(inputs) - len(finished)))
    with folder.drafting(output):
        with open_executor(scheduler, output, threads) as executor:
            alone = scheduler is None and threads == 1
            run = _Run(network, scale_options, target, executor.shared(output), alone)
            outcomes = _outcomes(executor, run, list(zip(inputs, prints, strict=True)), finished)
            batch = gather([item.path for item in inputs], outcomes, progress)
        if not batch.results:
            raise InputError("\n".join(["No photo could be read.", *(bad.message for bad in batch.failures)]))
        sources = {key: item.path for key, item in zip(prints, inputs, strict=True)}
        measured_photos = [replace(entry.photo, source=sources[entry.made_from]) for entry in batch.results]
        measured = LeafMeasurements(output, measured_photos, batch.failures, skipped=len(finished))
        folder.publish(measured, batch.results, network.name)
    return measured


def _outcomes(
    executor: Executor, run: "_Run", jobs: Sequence[tuple[Input, str]], finished: Mapping[str, Entry]
) -> Iterator[tuple[int, Entry | Refusal]]:
    """Each photo's entry: the earlier one if there is one, or else a new one."""
    yield from ((number, finished[key]) for number, (_, key) in enumerate(jobs) if key in finished)
    due = [number for number, (_, key) in enumerate(jobs) if key not in finished]
    shared = (
        (replace(item, path=executor.shared(item.path)), key) for item, key in jobs if key not in finished
    )
    for place, outcome in executor.map(run.measure, shared, lambda job: [job[0].path]):
        yield due[place], outcome


@dataclass(frozen=True)
class _Run:
    """All that a worker needs to measure any photo of a batch."""

    model: Model
    scale_options: tuple[float | None, float | None, str | None]
    target: bool
    output: Path
    alone: bool

    def measure(self, job: tuple[Input, str]) -> Entry:
        item, made_from = job
        photo = open_photo(item.path)
        with _HUGE_PHOTO_TURN if photo.height * photo.width > HUGE_PHOTO_PX else nullcontext():
            rgb, valid = photo.rgb_and_valid()
            pyramid = Pyramid.of(rgb)
            scale = scale_finder(*self.scale_options)(pyramid)
            survey = survey_photo(self.model, pyramid, valid, scale, target=self.target, alone=self.alone)
            _write_pictures(*ledger.draft_pictures(self.output, made_from), pyramid, survey, scale)
        return ledger.enter(self.output, made_from, _figures(item, photo, survey, scale))


def record_photo(
    item: Input, photo: Photo, pyramid: Pyramid, survey: Survey, scale: Scale | NoScale, output: Path
) -> MeasuredPhoto:
    """Write a surveyed photo's mask and preview below `output`, and give its figures."""
    measured = _figures(item, photo, survey, scale)
    _write_pictures(output / measured.mask, output / measured.preview, pyramid, survey, scale)
    return measured


def _figures(item: Input, photo: Photo, survey: Survey, scale: Scale | NoScale) -> MeasuredPhoto:
    reasons = (
        [scale.reason] if isinstance(scale, NoScale) else [leaf.no_scale_reason for leaf in survey.leaves]
    )
    return MeasuredPhoto(
        photo=str(item.name.with_name(item.path.name)),
        source=item.path,
        mask=f"{MASKS}/{item.name}.png",
        preview=f"{PREVIEWS}/{item.name}.jpg",
        height_px=photo.height,
        width_px=photo.width,
        taken=photo.taken,
        scale_source=None if isinstance(scale, NoScale) else scale.source,
        no_scale_reason=next(filter(None, reasons), None),
        leaves=survey.leaves,
    )


def _write_pictures(
    mask: Path, preview: Path, pyramid: Pyramid, survey: Survey, scale: Scale | NoScale
) -> None:
    _write_image(mask, survey.numbers)
    picture = cv2.cvtColor(draw_preview(pyramid, survey, scale), cv2.COLOR_RGB2BGR)
    _write_image(preview, picture, cv2.IMWRITE_JPEG_QUALITY, 82)


def _write_image(path: Path, pixels: NDArray[Any], *settings: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, pixels, settings)[1].data)
