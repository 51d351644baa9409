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
from agriseg.leaf.references import ScaleFinder, scale_finder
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
    find_scale, output = scale_finder(dpi, px_per_cm, scale), local_path(output)
    inputs = folder.find_photos(photos, output)
    folder.require_replaceable(output, inputs)
    network = load_model(model)
    if not set(network.card.bands) <= {*RGB, *network.card.optional_bands}:
        raise InputError(f"{network.path}: this model needs more bands than a photo has. Use a leaf model.")
    settings = network.digest, dpi and float(dpi), px_per_cm and float(px_per_cm), scale, target
    jobs = [_Job(item, fingerprint(str(item.name), file_stamp(item.path), settings)) for item in inputs]
    finished = ledger.finished_entries(output, {job.made_from for job in jobs})
    threads = max(1, min(core_count(), MAX_WORKERS, len(jobs) - len(finished)))
    with folder.drafting(output):
        with open_executor(scheduler, output, threads) as executor:
            alone = scheduler is None and threads == 1
            run = _Run(network, find_scale, target, executor.shared(output), alone)
            batch = gather([item.path for item in inputs], _outcomes(executor, run, jobs, finished), progress)
        if not batch.results:
            raise InputError("\n".join(["No photo could be read.", *(bad.message for bad in batch.failures)]))
        # An entry does not keep its photo's path, and a cluster's worker spells it in its own way.
        sources = {job.made_from: job.item.path for job in jobs}
        measured_photos = [replace(entry.photo, source=sources[entry.made_from]) for entry in batch.results]
        measured = LeafMeasurements(output, measured_photos, batch.failures, skipped=len(finished))
        folder.publish(measured, batch.results, network.name)
    return measured


@dataclass(frozen=True)
class _Job:
    """A photo, and the fingerprint of all that its results are made from."""

    item: Input
    made_from: str


def _outcomes(
    executor: Executor, run: _Run, jobs: Sequence[_Job], finished: Mapping[str, Entry]
) -> Iterator[tuple[int, Entry | Refusal]]:
    """Each job's number and entry: the earlier one if there is one, or else a new one."""
    numbers, due = [], []
    for number, job in enumerate(jobs):
        if job.made_from in finished:
            yield number, finished[job.made_from]
        else:
            numbers.append(number)
            due.append(_Job(Input(executor.shared(job.item.path), job.item.name), job.made_from))
    for place, outcome in executor.map(run.measure, due, lambda job: [job.item.path]):
        yield numbers[place], outcome


@dataclass(frozen=True)
class _Run:
    """All that a worker needs to measure any photo of a batch."""

    model: Model
    find_scale: ScaleFinder
    target: bool
    output: Path
    alone: bool

    def measure(self, job: _Job) -> Entry:
        photo = open_photo(job.item.path)
        with _HUGE_PHOTO_TURN if photo.height * photo.width > HUGE_PHOTO_PX else nullcontext():
            rgb, valid = photo.rgb_and_valid()
            pyramid = Pyramid.of(rgb)
            scale = self.find_scale(pyramid)
            survey = survey_photo(self.model, pyramid, valid, scale, target=self.target, alone=self.alone)
            _write_pictures(*ledger.draft_pictures(self.output, job.made_from), pyramid, survey, scale)
        return ledger.enter(self.output, job.made_from, _figures(job.item, photo, survey, scale))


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
