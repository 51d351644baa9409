"""The output folder of `measure`. A run may replace an earlier one only if it covers the same photos."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from agriseg.errors import InputError
from agriseg.imagery.photo import PHOTO_SUFFIXES
from agriseg.jobs.batch import Input, PathLike, find_inputs
from agriseg.jobs.outputs import source_id, whole
from agriseg.leaf.results import LEAVES_CSV, MASKS, PHOTOS_CSV, PREVIEWS, REPORT, MeasuredPhoto

RECORD = ".measured.json"
"""Each measured photo's `source_id`, with its name and the files made from it."""


def find_photos(paths: PathLike | Iterable[PathLike], output: Path) -> list[Input]:
    """The photos to measure, without the masks and previews of any earlier run that lie among them."""
    found = find_inputs(paths, PHOTO_SUFFIXES, output)
    made = {folder for item in found for folder in item.path.parents if folder.name in (MASKS, PREVIEWS)}
    made = {folder for folder in made if (folder.parent / RECORD).exists()}
    photos = [item.path for item in found if made.isdisjoint(item.path.parents)]
    return find_inputs(photos, PHOTO_SUFFIXES) if made else found


def require_replaceable(output: Path, inputs: Sequence[Input]) -> None:
    if output.exists() and not output.is_dir():
        raise InputError(f"{output}: this is a file, but -o names a folder. Choose another -o.")
    present = [name for name in (LEAVES_CSV, PHOTOS_CSV, REPORT, MASKS, PREVIEWS) if (output / name).exists()]
    if not present:
        return
    earlier = _read_record(output)
    if not earlier:
        raise InputError(f"{output / present[0]} exists and was not made by measure. Choose another -o.")
    given = {source_id(item.path) for item in inputs}
    others = [photo for source, (photo, *_) in earlier.items() if source not in given]
    if others:
        raise InputError(
            f"{output} holds the results of {len(others)} other photo(s), such as {others[0]}. "
            "Measure them all in one run, choose another -o, or delete the folder first."
        )


@contextmanager
def drafted(output: Path) -> Iterator[Path]:
    """Yield a hidden folder to write a run in; on success its files replace the earlier run's in `output`.

    They move one by one, because `output` may hold anything else, the photos included.
    """
    with whole(output / RECORD) as record:
        draft = record.with_name("run")
        draft.mkdir()
        yield draft
        (draft / RECORD).replace(record)
        earlier = {output / file for _, *files in _read_record(output).values() for file in files}
        for file in [
            file for kind in (MASKS, PREVIEWS) for file in (output / kind).rglob("*") if file in earlier
        ]:
            file.unlink()
        for file in [file for file in draft.rglob("*") if file.is_file()]:
            destination = output / file.relative_to(draft)
            destination.parent.mkdir(parents=True, exist_ok=True)
            file.replace(destination)


def write_record(draft: Path, photos: Sequence[MeasuredPhoto]) -> None:
    record = {source_id(photo.source): (photo.photo, photo.mask, photo.preview) for photo in photos}
    (draft / RECORD).write_text(json.dumps(record), encoding="utf-8")


def _read_record(output: Path) -> dict[str, list[str]]:
    try:
        return dict(json.loads((output / RECORD).read_bytes()))
    except (FileNotFoundError, ValueError):
        return {}
