"""Short names for contents, by which a stored result is known to be still valid."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from agriseg.datasets.checks import class_pixels
from agriseg.datasets.sample import Dataset, Sample
from agriseg.imagery.pixels import tile
from agriseg.jobs.batch import Progress, on_all_cores
from agriseg.studies.parts import Parts
from agriseg.studies.spec import Source
from agriseg.studies.stored import Stored

CACHE = "digests.json"
_READ_PX = 2048


class Digests(Stored):
    """Reading a large dataset takes minutes, so its digests are kept until one of its files is touched."""

    files: str
    training: str
    tests: dict[str, str]


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def digest_parts(parts: Parts, output: Path, progress: Progress) -> Digests:
    """They follow the pixels and labels, so data may be moved, copied or saved again without a new run."""
    study, sets = parts.study, [parts.training, *parts.tests.values()]
    files = digest([[_state(source) for source in (study, *study.tests)], [*map(_outline, sets)]])
    if (output / CACHE).exists() and (known := Digests.load(output / CACHE)).files == files:
        return known
    training = parts.training
    learned = [_contents(part, progress) for part in (training.samples, training.validation)]
    tests = {
        name: digest([data.classes, [sample.group for sample in data.test], _contents(data.test, progress)])
        for name, data in parts.tests.items()
    }
    return Digests(files=files, training=digest([training.classes, learned]), tests=tests)


def _state(source: Source) -> object:
    """How a dataset is read, and the sizes and times of its files."""
    files = []
    for path in filter(None, (source.data, source.labels)):
        # A mosaic's mask and a shapefile's table lie beside it.
        tree = os.walk(path, followlinks=True) if path.is_dir() else [next(os.walk(path.parent))]
        files += [Path(folder, name) for folder, _, names in tree for name in names]
    found = ((file, file.stat()) for file in sorted(files) if file.exists())
    times = [(file, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in found]
    return source.bands, source.sensor, source.gsd, getattr(source, "name", ""), times


def _outline(data: Dataset) -> object:
    names = [(sample.name, sample.group, sample.part) for sample in data.every_sample]
    return data.classes, names, class_pixels(data, data.every_sample).tolist()


def _contents(samples: Sequence[Sample], progress: Progress) -> list[str]:
    return on_all_cores(_content, samples, "Checking the data", progress)


def _content(sample: Sample) -> str:
    with closing(sample.open_image()) as image:
        gsd = image.gsd_m and f"{image.gsd_m:.6g}"
        total = hashlib.sha256(repr((image.bands, image.height, image.width, gsd)).encode())
        for window in tile(image.height, image.width, _READ_PX):
            pixels, labels = image.read(window, image.bands), sample.read_labels(window)
            layers = labels.layers or {}
            total.update(bytes(list(layers)))
            for plane in (pixels.values, pixels.valid, labels.classes, *layers.values()):
                total.update(np.ascontiguousarray(plane).data)
    return total.hexdigest()
