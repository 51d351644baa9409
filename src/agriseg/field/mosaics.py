"""What `map` is given: files, folders, URLs or band files, each as something that any worker can open."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from agriseg.errors import InputError
from agriseg.field.summary import recorded_result
from agriseg.imagery.open import IMAGE_SUFFIXES, open_band_files, open_imagery
from agriseg.imagery.source import Source
from agriseg.imagery.url import Location, Url, is_url, locate
from agriseg.jobs.batch import PathLike, find_inputs, listed, result_names

_ALL_BANDS = ""


@dataclass(frozen=True)
class Reading:
    """How the user says that imagery is to be read. See `map_field`."""

    bands: tuple[str, ...] | None
    sensor: str | None
    gsd_m: float | None


@dataclass(frozen=True)
class Mosaic:
    """The name of a result, and its input's files by the bands that they hold."""

    name: PurePosixPath
    files: Mapping[str, Location]
    reading: Reading

    @property
    def path(self) -> Location:
        return min(self.files.values(), key=str)

    @property
    def local_files(self) -> list[Path]:
        return [file for file in self.files.values() if isinstance(file, Path)]

    @property
    def size_bytes(self) -> int:
        """0 for a URL."""
        return sum(file.stat().st_size for file in self.local_files if file.exists())

    def spelled(self, spell: Callable[[Path], Path]) -> Mosaic:
        files = {bands: spell(file) if isinstance(file, Path) else file for bands, file in self.files.items()}
        return replace(self, files=files)

    def open(self) -> Source:
        if _ALL_BANDS in self.files:
            return open_imagery(self.path, self.reading.bands, self.reading.gsd_m, self.reading.sensor)
        return open_band_files(self.files, self.reading.gsd_m, self.reading.sensor)


def find_mosaics(
    rasters: PathLike | Iterable[PathLike] | Mapping[str, PathLike], output: Path, reading: Reading
) -> list[Mosaic]:
    """Files come first, then URLs. Each kind is named by the paths below its own common parent."""
    if isinstance(rasters, Mapping):
        return [_one_flight({bands: locate(file) for bands, file in rasters.items()}, reading)]
    given = listed(rasters)
    paths = [each for each in given if not is_url(each)]
    urls = list({url.identity: url for url in map(locate, given) if isinstance(url, Url)}.values())
    named = _named_files(paths, output) if paths or not urls else []
    if urls:
        named += zip(result_names([url.place for url in urls]), urls, strict=True)
        _require_distinct(named)
    return [Mosaic(name, {_ALL_BANDS: file}, reading) for name, file in named]


def _named_files(paths: Sequence[PathLike], output: Path) -> list[tuple[PurePosixPath, Location]]:
    """Without the rasters of earlier results that lie in the same folders."""
    found = find_inputs(paths, IMAGE_SUFFIXES, output)
    fresh = [item for item in found if item.path.name not in recorded_result(item.path.parent)[1]]
    return [(item.name, item.path) for item in fresh or found]


def _require_distinct(named: Sequence[tuple[PurePosixPath, Location]]) -> None:
    counts = Counter(str(name).casefold() for name, _ in named)
    for name, file in named:
        if isinstance(file, Url) and counts[str(name).casefold()] > 1:
            raise InputError(f"{file}: another input's result is also named {name}. Give each its own -o.")


def _one_flight(files: Mapping[str, Location], reading: Reading) -> Mosaic:
    """Band files are named after the words that their names start with, or else after their folder."""
    if not files or _ALL_BANDS in files or reading.bands is not None:
        raise InputError("Give each band's file with its name, as in --band nir=FILE, and leave out --bands.")
    first = min(files.values(), key=str)
    folder = (first.place if isinstance(first, Url) else first.resolve()).parent.name
    stems = [f"{PurePosixPath(file.name).stem}_" for file in files.values()]
    shared = os.path.commonprefix(stems)  # noqa: RUF071 - of text
    name = shared[: max(0, *(shared.rfind(gap) for gap in "_-. "))].strip("_-. ")
    return Mosaic(PurePosixPath(name or folder or "field"), files, reading)
