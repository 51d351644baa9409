"""Lists of the images in each part, such as VOC's ImageSets/Segmentation/val.txt and YOLO's val.txt."""

import re
from collections.abc import Sequence
from dataclasses import replace

from agriseg.datasets.layout import File, Key, part_named, words
from agriseg.datasets.names import read_text
from agriseg.datasets.sample import Part, Sample
from agriseg.imagery.open import IMAGE_SUFFIXES

_ENDING = re.compile(rf"({'|'.join(map(re.escape, IMAGE_SUFFIXES))})([\s,;\"].*)?$")
"""An image's ending, and any further column, such as its mask."""


def with_listed_parts(files: Sequence[File], samples: Sequence[Sample]) -> list[Sample]:
    """Move samples to the part that lists them, unless their folder names a part."""
    parts = _listed_parts(files)
    if not parts:
        return list(samples)

    def moved(sample: Sample) -> Sample:
        listed = next((parts[tail] for tail in _tails(sample.name) if tail in parts), None)
        by_folder = part_named(words(sample.name.rpartition("/")[0]))
        return replace(sample, part=listed) if listed and not by_folder else sample

    return [moved(sample) for sample in samples]


def _listed_parts(files: Sequence[File]) -> dict[Key, Part]:
    parts: dict[Key, Part] = {}
    for file in files:
        part = part_named([file.path.stem.lower()])
        if not part or file.suffix != ".txt" or "/Main/" in file.name:  # VOC's Main lists are for boxes.
            continue
        for tail in (tail for line in read_text(file.path).splitlines() for tail in _tails(line)):
            if parts.get(tail, "train") == "train":  # What is listed twice is held out.
                parts[tail] = part
    return parts


def _tails(path: str) -> list[Key]:
    """A path without its ending, then ever less of it. Lists often come from another machine."""
    names = tuple(re.split(r"[/\\]", _ENDING.sub("", path.strip().strip('"').casefold())))
    return [names[start:] for start in range(len(names))]
