"""Whether a result is still current: it records a fingerprint of everything that it was made from."""

import hashlib
import json
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

from agriseg.imagery.url import Location, Url
from agriseg.jobs.outputs import source_id

_AFTER_NAME = (".msk", ".ovr", ".aux.xml", ".msk.ovr", ".aux", "w", "-wal")
_AFTER_STEM = (".wld", ".tab", ".aux", ".prj", ".shp", ".shx", ".dbf", ".cpg")


def fingerprint(*parts: object) -> str:
    """A short text that differs whenever these JSON values, or agriseg's code, do."""
    return hashlib.sha256(json.dumps([code_digest(), *parts]).encode()).hexdigest()[:32]


@cache
def code_digest() -> str:
    """The version alone would miss changes between releases."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for file in sorted([*package.rglob("*.py"), *package.glob("reports/templates/*.*")], key=Path.as_posix):
        digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


def file_stamp(path: Path) -> list[object]:
    """Which file this is, and what changes when it is written, even by a tool that keeps its date."""
    try:
        status = path.stat()
    except OSError:
        return [None]
    return [source_id(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns]


class Stamps:
    """Stamps of rasters and vector files with their sidecars. Each folder is listed once."""

    def __init__(self) -> None:
        self._folders: dict[Path, dict[str, list[Path]]] = {}

    def of(self, location: Location) -> list[object] | None:
        """None if a server does not say when its file changes."""
        if isinstance(location, Url):
            from agriseg.imagery.remote import remote_version

            version = remote_version(location)
            return None if version is None else [source_id(location), version]
        name, stem, ending = location.name, location.stem, location.suffix
        world_file = f"{stem}{ending[:2]}{ending[-1:]}w"
        names = [*(name + end for end in _AFTER_NAME), *(stem + end for end in _AFTER_STEM), world_file]
        siblings = self._files_in(location.parent)
        sidecars = [file for each in names for file in siblings.get(each.casefold(), ())]
        return [file_stamp(file) for file in (location, *sidecars)]

    def _files_in(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self._folders:
            self._folders[folder] = defaultdict(list)
            with suppress(OSError):  # Opening the input will say what is wrong.
                for file in sorted(folder.iterdir()):
                    self._folders[folder][file.name.casefold()].append(file)
        return self._folders[folder]
