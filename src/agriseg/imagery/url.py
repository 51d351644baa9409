"""The address of a raster on a server. It is never shown with its password or its query."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import SplitResult, quote, unquote, urlsplit

from agriseg.errors import InputError

_SCHEME = re.compile(r"[a-z][a-z0-9+]+:/", re.I)  # One slash is what a Path leaves of two.
_SIGNATURE_FIELD = re.compile(
    r"x-(amz|goog)-.*|expires|signature|policy|key-pair-id|awsaccesskeyid|googleaccessid|(access_)?token"
    r"|sig|s[eprstv]|s[ipr][prt]?|sk[a-z]+",  # Azure's.
    re.I,
)


@dataclass(frozen=True, repr=False)
class Url:
    """`secret` is the address as it was given, for GDAL alone."""

    secret: str

    def __repr__(self) -> str:
        return f"{self._parts.scheme}://{self._parts.netloc.rpartition('@')[2]}{self._parts.path}"

    @property
    def _parts(self) -> SplitResult:
        return urlsplit(self.secret, allow_fragments=not self.is_s3)

    @property
    def is_s3(self) -> bool:
        return self.secret.lower().startswith("s3:")

    @property
    def place(self) -> PurePosixPath:
        """The host and the path, as names that are safe for folders."""
        path = self._parts.path if self.is_s3 else unquote(self._parts.path)
        steps = [re.sub(r'[\\:*?"<>|\x00-\x1f]|\.$', "_", step) for step in path.split("/")]
        return PurePosixPath("/", (self._parts.hostname or "").replace(":", "_").strip("."), *steps)

    @property
    def name(self) -> str:
        return self.place.name

    @property
    def identity(self) -> str:
        """The same for every signed link to one file. Where the path names no file, any field may do so."""
        fields = [field for field in self._parts.query.split("&") if field]
        if self.name.lower().endswith((".tif", ".tiff")):
            fields = [field for field in fields if not _SIGNATURE_FIELD.fullmatch(field.split("=")[0])]
        return "&".join([str(self), *fields])

    @property
    def gdal_name(self) -> str:
        if self.is_s3:
            return f"/vsis3/{self._parts.netloc}{self._parts.path}"
        return "/vsicurl/" + quote(self._parts._replace(fragment="").geturl(), safe="%/:=&?~+!$,;'@()*[]")


type Location = Path | Url


def is_url(given: str | os.PathLike[str]) -> bool:
    return bool(_SCHEME.match(os.fspath(given)))


def locate(given: str | os.PathLike[str]) -> Location:
    """A URL if the text starts as one, or else a path. Only what the user typed may be passed."""
    if not is_url(given):
        return Path(given)
    url, scheme = Url(os.fspath(given)), os.fspath(given).partition(":")[0].lower()
    try:
        parts = url._parts
        is_whole = parts.hostname and parts.port != 0 and parts.path.strip("/")
    except ValueError:
        is_whole = False
    # An address that cannot be parsed is not repeated, since its secrets cannot be told from the rest.
    if scheme not in ("s3", "https", "http") or not is_whole or (url.is_s3 and "@" in parts.netloc):
        raise InputError(
            f"{scheme}://...: this address cannot be read. Write s3://BUCKET/KEY or https://HOST/PATH, "
            "in Python as a str. For S3, keys belong in the environment."
        )
    if parts.path.endswith("/"):
        raise InputError(f"{url}: a folder on a server cannot be listed. Name each file.")
    return url


def local_path(given: str | os.PathLike[str]) -> Path:
    if is_url(given):
        raise InputError(
            f"{locate(given)}: only the mosaics of `map` can be on a server. Download this file."
        )
    return Path(given)
