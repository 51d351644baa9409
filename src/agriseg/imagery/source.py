"""What an opened file tells beyond its pixels: its place, and its bands' origins."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from agriseg.imagery.ground import Grid
from agriseg.imagery.pixels import Imagery


class Source(Imagery, Protocol):
    """Imagery from `open_imagery`."""

    @property
    def grid(self) -> Grid: ...

    @property
    def band_origins(self) -> Mapping[str, str]:
        """For each named band, where it is and how its name is known: `band 3, by its description`."""

    @property
    def band_problem(self) -> str | None:
        """Why no band could be named, and what to pass."""

    @property
    def notes(self) -> Sequence[str]:
        """Choices made in reading the file that the user should know of."""

    @property
    def tags(self) -> Mapping[str, str]: ...

    @property
    def cache_bytes(self) -> int:
        """The GDAL block cache with which a pass over the image decodes everything once."""
