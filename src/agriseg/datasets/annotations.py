"""From the outlines of any annotation tool to samples."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from agriseg.datasets.images import Folder, Reading
from agriseg.datasets.layout import File, some_of, unpaired
from agriseg.datasets.names import (
    BACKGROUND,
    UNOUTLINED,
    class_id,
    distinct,
    is_background,
    is_ground,
    unnumbered,
)
from agriseg.datasets.outlines import Outline, draw
from agriseg.datasets.sample import Finding, Part, Sample
from agriseg.errors import MALFORMED, InputError
from agriseg.imagery.pixels import NODATA, Imagery


@dataclass(frozen=True)
class Annotated:
    """What a label file says about the image it calls `name`. `embedded` opens a copy inside the file."""

    name: str
    source: File
    image: File | None
    shape: tuple[int, int] | None
    outlines: Sequence[Outline]
    part: Part | None = None
    embedded: Callable[[], Imagery] | None = None


@dataclass
class Annotations:
    """Everything a format's reader found. `listed` are the class names in the tool's own order."""

    format: str
    images: list[Annotated] = field(default_factory=list)
    listed: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)

    @contextmanager
    def parsing(self, file: File) -> Iterator[None]:
        """List a label file that is not as its format prescribes, and go on with the others."""
        try:
            with np.errstate(invalid="ignore", over="ignore"):  # `ring` refuses what comes of them.
                yield
        except InputError as error:
            self.findings.append(Finding("unreadable", str(error), spoils=True))
        except MALFORMED as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            message = f"{file.path}: this is not readable as {self.format} ({cause}). Export it again."
            self.findings.append(Finding("unreadable", message, spoils=True))


def to_reading(folder: Folder, found: Annotations) -> Reading:
    labels = list(dict.fromkeys(outline.label for each in found.images for outline in each.outlines))
    name_of = unnumbered if folder.instances else str
    names = {label: name_of(label) for label in labels}
    kept = folder.kept.by_value.values() if folder.kept else ()
    classes = _classes(folder, [name_of(name) for name in (*found.listed, *kept)], [*names.values()])
    paired = [each for each in found.images if each.image or each.embedded]
    used = {each.image for each in paired}
    findings = found.findings + unpaired(
        [image.name for image in folder.images if image not in used],
        [each.name for each in found.images if not (each.image or each.embedded)],
    )
    findings += [Finding("shapes", f"{count} {what}.") for what, count in found.passed_over.items()]
    if bare := [each.name for each in paired if not each.outlines]:
        message = f"{len(bare)} image(s) have no outline, and count as all {classes[0]}: {some_of(bare)}."
        findings.append(Finding("no_outline", message))
    if labels == [UNOUTLINED]:
        raise InputError(
            f"{found.images[0].source.path}: the labels are boxes, not outlines. "
            "Export them for segmentation, as polygons or masks."
        )
    samples: dict[str, Sample] = {}
    for each in paired:
        try:
            own = {outline.label for outline in each.outlines}
            ids = {label: class_id(names[label], classes, each.source.path, names.values()) for label in own}
            sample = _sample(folder, each, ids)
            _require_one_source(samples.setdefault(sample.name, sample), sample)
        except InputError as error:
            findings.append(Finding("unknown_value", str(error), spoils=True))
    return Reading(found.format, classes, list(samples.values()), findings)


def _classes(folder: Folder, listed: Sequence[str], used: Sequence[str]) -> tuple[str, ...]:
    """Unoutlined pixels are class 0, so `--classes` gains a background if its first class is an object."""
    if folder.classes:
        first = folder.classes[0]
        is_object = first.casefold() in {name.casefold() for name in (*listed, *used)}
        return (BACKGROUND,) * (is_object and not is_ground(first)) + tuple(folder.classes)
    names = distinct([*listed, *sorted(used, key=str.casefold)])
    ground = next(filter(is_background, names), None) or next(filter(is_ground, names[:1]), BACKGROUND)
    classes = distinct([ground, *names])
    if len(classes) > NODATA:
        raise InputError(f"{folder.root}: it has {len(classes)} classes; the limit is {NODATA}. Merge some.")
    return classes


def _sample(folder: Folder, each: Annotated, ids: dict[str, int]) -> Sample:
    read = partial(draw, each.outlines, ids, folder.instances)
    part = each.part or each.source.part
    sample = folder.sample(each.image or each.source, each.source.path, read, each.shape, part=part)
    return replace(sample, open_image=each.embedded) if each.embedded and not each.image else sample


def _require_one_source(first: Sample, second: Sample) -> None:
    if first is not second:
        sources: set[Path | None] = {first.label_file, second.label_file}
        raise InputError(
            f"{' and '.join(sorted(map(str, sources)))}: {first.name} is labelled twice. "
            "Remove one entry, or choose a label file with --labels."
        )
