"""From the outlines of any annotation tool to samples."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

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
    within_limit,
)
from agriseg.datasets.outlines import Drawing, Outline
from agriseg.datasets.sample import Finding, Part, Sample
from agriseg.errors import MALFORMED, InputError
from agriseg.imagery.pixels import Imagery

ONLY_A_BOX = "object(s) have only a box, whose area is left unlabelled"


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


def label_text(value: object) -> str:
    """A class's name as a label file gives it."""
    if value is None or not (text := str(value).strip()):
        raise ValueError("a label has no name")
    return text


def to_reading(folder: Folder, found: Annotations) -> Reading:
    labels = list(dict.fromkeys(outline.label for each in found.images for outline in each.outlines))
    if labels == [UNOUTLINED]:
        raise InputError(
            f"{found.images[0].source.path}: the labels are boxes, not outlines. "
            "Export them for segmentation, as polygons or masks."
        )
    name_of = unnumbered if folder.instances else str
    used = list(dict.fromkeys(map(name_of, labels)))
    kept = folder.kept.by_value.values() if folder.kept else ()
    classes = _classes(folder, [name_of(name) for name in (*found.listed, *kept)], used)
    findings = _findings(folder, found, classes[0])
    samples: dict[str, Sample] = {}
    for each in filter(_has_image, found.images):
        try:
            own = {outline.label for outline in each.outlines}
            ids = {label: class_id(name_of(label), classes, each.source.path, used) for label in own}
            sample = _sample(folder, each, ids)
            _require_one_source(samples.setdefault(sample.name, sample), sample)
        except InputError as error:
            findings.append(Finding("unknown_value", str(error), spoils=True))
    return Reading(found.format, classes, list(samples.values()), findings)


def _has_image(each: Annotated) -> bool:
    return bool(each.image or each.embedded)


def _findings(folder: Folder, found: Annotations, ground: str) -> list[Finding]:
    labelled = {each.image for each in found.images}
    findings = found.findings + unpaired(
        [image.name for image in folder.images if image not in labelled],
        [each.name for each in found.images if not _has_image(each)],
    )
    findings += [Finding("shapes", f"{count} {what}.") for what, count in found.passed_over.items()]
    if bare := [each.name for each in found.images if _has_image(each) and not each.outlines]:
        message = f"{len(bare)} image(s) have no outline, and count as all {ground}: {some_of(bare)}."
        findings.append(Finding("no_outline", message))
    return findings


def _classes(folder: Folder, listed: Sequence[str], used: Sequence[str]) -> tuple[str, ...]:
    """Unoutlined pixels are class 0, so `--classes` gains a background if its first class is an object."""
    if folder.classes:
        first = folder.classes[0]
        is_object = first.casefold() in {name.casefold() for name in (*listed, *used)}
        return (BACKGROUND, *folder.classes) if is_object and not is_ground(first) else tuple(folder.classes)
    names = distinct([*listed, *sorted(used, key=str.casefold)])
    ground = next(filter(is_background, names), None) or next(filter(is_ground, names[:1]), BACKGROUND)
    return within_limit(distinct([ground, *names]), folder.root)


def _sample(folder: Folder, each: Annotated, ids: dict[str, int]) -> Sample:
    read = Drawing(each.outlines, ids, folder.instances).read
    part = each.part or each.source.part
    sample = folder.sample(each.image or each.source, each.source.path, read, each.shape, part=part)
    return replace(sample, open_image=each.embedded) if each.embedded and not each.image else sample


def _require_one_source(first: Sample, second: Sample) -> None:
    if first is not second:
        sources = sorted({str(first.label_file), str(second.label_file)})
        raise InputError(
            f"{' and '.join(sources)}: {first.name} is labelled twice. "
            "Remove one entry, or choose a label file with --labels."
        )
