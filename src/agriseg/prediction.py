"""Class ids for images, as PNG files in a folder or a zip."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray
from PIL.Image import fromarray
from PIL.PngImagePlugin import PngImageFile, PngInfo

from agriseg.datasets.agriculture_vision import TILE_GSD_M, nir_of, official_ids, tiles_in
from agriseg.datasets.groups import TILE_OF_FIELD
from agriseg.datasets.with_nir import WithNir
from agriseg.errors import InputError
from agriseg.imagery.open import IMAGE_SUFFIXES, open_imagery
from agriseg.imagery.pixels import Imagery
from agriseg.imagery.url import local_path
from agriseg.jobs.batch import Batch, Input, PathLike, Progress, find_inputs, listed, no_progress
from agriseg.jobs.outputs import require_own_result, source_id, whole
from agriseg.jobs.side_by_side import run_side_by_side
from agriseg.models.classify import LARGEST_PHOTO_PIXELS, classify
from agriseg.models.model import ModelLike, load_model
from agriseg.scoring.counting import id_table

SOURCE_KEY = "agriseg-source"

_Segment = Callable[[Path, list[str]], NDArray[np.uint8]]
"""Gives an image's class ids, and adds to the notes."""


@dataclass(frozen=True)
class Prediction:
    """In a zip, `mask` is the zip's path followed by the member's name."""

    source: Path
    mask: Path
    notes: list[str]


def predict(
    model: ModelLike,
    images: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    bands: Sequence[str] | None = None,
    sensor: str | None = None,
    gsd_m: float | None = None,
    progress: Progress = no_progress,
) -> Batch[Prediction]:
    """Write `output/<stem>.png` for each image: class ids at its upright size, 255 outside the imagery.

    An `output` that ends in .zip holds the files instead. For Agriculture-Vision's tiles and classes,
    the zip has that challenge's ids, and so is a submission.
    """
    loaded, output = load_model(model), Path(output)
    inputs = find_inputs([tiles_in(local_path(path)) for path in listed(images)], IMAGE_SUFFIXES, output)
    # A class called water does not make a model the challenge's.
    are_tiles = any(TILE_OF_FIELD.search(item.path.stem) for item in inputs)
    official = official_ids(loaded.card.classes) if are_tiles else None

    def open_image(path: Path) -> Imagery:
        nir = nir_of(path)
        size_m = TILE_GSD_M if official and nir else gsd_m
        if nir and "nir" in loaded.card.bands:
            return WithNir(path, nir, bands, size_m)
        return open_imagery(path, bands, size_m, sensor)

    def segment(path: Path, notes: list[str]) -> NDArray[np.uint8]:
        with closing(open_image(path)) as imagery:
            if imagery.height * imagery.width > LARGEST_PHOTO_PIXELS:
                limit = LARGEST_PHOTO_PIXELS // 10**6
                raise InputError(f"{path}: the limit for a PNG is {limit} megapixels. Use agriseg map.")
            classes = np.empty((imagery.height, imagery.width), np.uint8)
            for window, part in classify(loaded, imagery, notes):
                classes[window.slices] = part
        return classes

    if output.suffix.lower() == ".zip":
        return _into_zip(segment, inputs, output, official or range(len(loaded.card.classes)), progress)
    return run_side_by_side(lambda item: _into_folder(segment, item, output), inputs, progress)


def _into_folder(segment: _Segment, item: Input, folder: Path) -> Prediction:
    result = Prediction(item.path, folder / f"{item.name}.png", [])
    if result.mask.exists():
        require_own_result(result.mask, _recorded_source(result.mask), item.path)
    record = PngInfo()
    record.add_text(SOURCE_KEY, source_id(item.path))
    mask = fromarray(segment(item.path, result.notes))
    with whole(result.mask) as draft:
        mask.save(draft, pnginfo=record, compress_level=1)
    return result


def _into_zip(
    segment: _Segment, inputs: Sequence[Input], path: Path, ids: Sequence[int], progress: Progress
) -> Batch[Prediction]:
    # The zip stands for all its inputs, so their first and their number identify it.
    record = f"{source_id(inputs[0].path)} {len(inputs)}".encode()
    if path.exists() and _zip_comment(path) != record:
        raise InputError(f"{path}: this exists and was not made from these images. Choose another -o.")

    with whole(path) as draft, TemporaryDirectory(dir=draft.parent) as scratch:

        def add(item: Input) -> Prediction:
            result = Prediction(item.path, path / f"{item.name}.png", [])
            png = Path(scratch, f"{item.name}.png")
            png.parent.mkdir(parents=True, exist_ok=True)
            fromarray(id_table(ids).take(segment(item.path, result.notes))).save(png)
            return result

        batch = run_side_by_side(add, inputs, progress)
        if not batch.results:
            raise InputError(batch.failures[0].message)
        # Filled last, so that its order does not depend on the threads.
        with ZipFile(draft, "w") as archive:
            archive.comment = record
            for result in batch.results:
                name = result.mask.relative_to(path)
                archive.write(scratch / name, name)
    return batch


def _recorded_source(mask: Path) -> str | None:
    with suppress(OSError, SyntaxError, ValueError), PngImageFile(mask) as png:
        return png.info.get(SOURCE_KEY)
    return None


def _zip_comment(path: Path) -> bytes | None:
    with suppress(OSError, BadZipFile), ZipFile(path) as archive:
        return archive.comment
    return None
