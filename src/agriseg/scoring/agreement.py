"""Score one labelling against another."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from agriseg.datasets.labellings import pair_samples, read_labelling
from agriseg.datasets.layout import some_of
from agriseg.datasets.mask_files import MASK_SUFFIXES
from agriseg.datasets.names import class_id
from agriseg.datasets.open import raise_if_spoiled
from agriseg.datasets.sample import Dataset, Sample
from agriseg.errors import InputError
from agriseg.imagery.pixels import Window, tile
from agriseg.jobs.batch import Progress
from agriseg.scoring.counting import Match, count_sample, id_table
from agriseg.scoring.result import Evaluation, SampleScore

_LABEL_SUFFIXES = MASK_SUFFIXES | {".json", ".xml", ".geojson", ".gpkg", ".shp", ".kml"}
_WINDOW_PX = 4096


def is_labelling(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in _LABEL_SUFFIXES


def score_agreement(
    scored: Path,
    data: Path | Dataset,
    classes: Sequence[str] | None,
    labels: Path | None,
    instances: bool,
    outlines: bool,
    progress: Progress,
) -> Evaluation:
    """Score every image that both label. `data`, or its `labels`, stands for the truth."""
    images = data.path if isinstance(data, Dataset) else data
    truth = data if isinstance(data, Dataset) else read_labelling(labels or data, data, classes, instances)
    raise_if_spoiled(truth.findings)
    other = read_labelling(scored, images, truth.classes, instances)
    raise_if_spoiled(other.findings)
    pairs = pair_samples(truth, other)
    ids = [class_id(name, truth.classes, scored) for name in other.classes]
    match = Match(truth.classes, id_table(range(len(truth.classes))), id_table(ids))
    scores = []
    for done, (sample, partner) in enumerate(pairs.items(), start=1):
        scores.append(_score(sample, partner, match, instances, outlines))
        progress("Scoring", done / len(pairs))
    if not (counted := tuple(score for score in scores if score.matrix.any())):
        raise InputError(
            f"{scored}: no pixel is labelled both here and in {labels or images}. "
            "Give the labels of one image the same name in both."
        )
    notes = [finding.message for finding in (*truth.findings, *other.findings)]
    paired = {*pairs, *pairs.values()}
    for path, side in ((labels or images, truth), (scored, other)):
        if alone := [sample.name for sample in side.every_sample if sample not in paired]:
            notes.append(f"Left out {len(alone)} image(s) that only {path} labels: {some_of(alone)}.")
    return Evaluation(truth.classes, counted, list(dict.fromkeys(notes)))


def _score(sample: Sample, partner: Sample, match: Match, instances: bool, outlines: bool) -> SampleScore:
    shape, (height, width) = _shape(sample), _shape(partner)
    if (height, width) != shape:
        raise InputError(
            f"{partner.label_file or partner.name}: the labels are for {width}×{height} px, but those of "
            f"{sample.label_file or sample.name} are for {shape[1]}×{shape[0]} px. Export both at one size."
        )
    parts = ((window, partner.read_labels(window).classes) for window in tile(*shape, _WINDOW_PX))
    leaves = partner.read_labels(Window(0, 0, *shape)).instances if instances else None
    return count_sample(sample, parts, match, shape if outlines else None, leaves, shape)


def _shape(sample: Sample) -> tuple[int, int]:
    if sample.label_shape:
        return sample.label_shape
    with closing(sample.open_image()) as image:
        return image.height, image.width
