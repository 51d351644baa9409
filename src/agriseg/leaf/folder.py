"""The output folder of `measure`. A run may replace an earlier one only if it covers the same photos."""

import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from agriseg.errors import MALFORMED, InputError
from agriseg.imagery.photo import PHOTO_SUFFIXES
from agriseg.jobs.batch import Input, PathLike, find_inputs
from agriseg.jobs.outputs import require_writable, scratch_near, source_id
from agriseg.leaf.ledger import DRAFTS, LEDGER, Entry, write_ledger
from agriseg.leaf.results import (
    LEAVES_CSV,
    MASKS,
    PHOTOS_CSV,
    PREVIEWS,
    REPORT,
    LeafMeasurements,
    MeasuredPhoto,
    write_leaves_csv,
    write_photos_csv,
    write_report,
)

RECORD = ".measured.json"
"""Each measured photo's `source_id`, with its name and the files made from it."""
_TABLES = (LEAVES_CSV, PHOTOS_CSV, REPORT)


def find_photos(paths: PathLike | Iterable[PathLike], output: Path) -> list[Input]:
    """The photos to measure, without the masks and previews of any earlier run that lie among them."""
    found = find_inputs(paths, PHOTO_SUFFIXES, output)
    folders = {folder for item in found for folder in item.path.parents}
    made = {each for each in folders if each.name in (MASKS, PREVIEWS) and (each.parent / RECORD).exists()}
    if not made:
        return found
    photos = [item.path for item in found if made.isdisjoint(item.path.parents)]
    return find_inputs(photos, PHOTO_SUFFIXES)  # Their common parent, and so their names, may now differ.


def require_replaceable(output: Path, inputs: Sequence[Input]) -> None:
    if output.exists() and not output.is_dir():
        raise InputError(f"{output}: this is a file, but -o names a folder. Choose another -o.")
    present = [name for name in (*_TABLES, MASKS, PREVIEWS) if (output / name).exists()]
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
def drafting(output: Path) -> Iterator[None]:
    """Make the folder that measured photos wait in. It outlasts a run that is cut off, unless it is empty."""
    require_writable(output / RECORD)
    drafts = output / DRAFTS
    made = [folder for folder in (drafts, *drafts.parents) if not folder.exists()]
    drafts.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        with suppress(OSError):
            for folder in made:
                folder.rmdir()
        raise


def publish(measured: LeafMeasurements, entries: Sequence[Entry], model_name: str) -> None:
    """Replace the earlier run's files, one by one: the folder may hold anything else, the photos included.

    The old tables go first and the new ones come last, so that none ever stands beside another run's masks.
    If this is cut off, the next run completes it.
    """
    output, photos = measured.output, measured.photos
    with scratch_near((output / DRAFTS).resolve()) as draft:
        write_leaves_csv(draft / LEAVES_CSV, photos)
        write_photos_csv(draft / PHOTOS_CSV, photos)
        write_report(draft / REPORT, measured, model_name)
        write_record(draft, photos)
        write_ledger(draft / LEDGER, entries)
        for name in _TABLES:
            (output / name).unlink(missing_ok=True)
        _remove_pictures(output, kept={name for photo in photos for name in (photo.mask, photo.preview)})
        for name in (RECORD, LEDGER):
            (draft / name).replace(output / name)
        for entry in entries:
            entry.move_into_place(output)
        for name in _TABLES:
            (draft / name).replace(output / name)
    shutil.rmtree(output / DRAFTS, ignore_errors=True)


def _remove_pictures(output: Path, kept: set[str]) -> None:
    recorded = {name for _, *pictures in _read_record(output).values() for name in pictures}
    outdated = {output / name for name in recorded - kept}
    # Only files that are found in the two folders go, whatever the record says.
    for kind in (MASKS, PREVIEWS):
        for file in outdated.intersection((output / kind).rglob("*")):
            file.unlink()


def write_record(draft: Path, photos: Sequence[MeasuredPhoto]) -> None:
    record = {source_id(photo.source): (photo.photo, photo.mask, photo.preview) for photo in photos}
    (draft / RECORD).write_text(json.dumps(record), encoding="utf-8")


def _read_record(output: Path) -> dict[str, list[str]]:
    try:
        record = json.loads((output / RECORD).read_bytes())
        return {source: [str(photo), *map(str, made)] for source, (photo, *made) in record.items()}
    except MALFORMED:
        return {}
