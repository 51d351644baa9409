"""What each band of a raster holds. The number of bands alone never decides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from agriseg.errors import InputError
from agriseg.imagery.bands import ALPHA, RGB, SENSORS, UNUSED, band_names, described_bands
from agriseg.imagery.gdal import gdal_window
from agriseg.imagery.lattice import lattice
from agriseg.imagery.url import Location

_COLOUR_TAGS = (*RGB, "nir", "rededge", "pan", "coastal", "yellow")


@dataclass(frozen=True)
class Layout:
    """Band numbers count from 1. `evidence` says how each name is known; `problem`, why none is."""

    numbers: dict[str, int]
    evidence: dict[str, str]
    alpha: int | None
    problem: str | None = None


def find_layout(path: Location, dataset: Any, bands: Sequence[str] | None, sensor: str | None) -> Layout:
    """Name the bands by the user's word, else by their descriptions, else by their colour tags."""
    if bands is not None and len(bands) == dataset.count:
        names = band_names(bands)
        alpha = names.index(ALPHA) + 1 if ALPHA in names else None
        if alpha is None and names[-1] == UNUSED and _find_alpha(dataset) == dataset.count:
            alpha = dataset.count
        return _layout(dict(enumerate(names, start=1)), "as given", alpha)
    alpha = _find_alpha(dataset)
    numbers = [number for number in dataset.indexes if number != alpha]
    if bands is None and sensor is None:
        return _layout_from_file(dataset, numbers, alpha)
    orders = (band_names(bands),) if bands is not None else SENSORS[sensor or ""]
    option = "--bands" if bands is not None else f"--sensor {sensor}"
    for order in orders:
        if len(order) == len(numbers):
            return _layout(dict(zip(numbers, order, strict=True)), f"by {option}", alpha)
    raise InputError(
        f"{path}: it has {_count(len(numbers))}{' and alpha' if alpha else ''}, but {option} names "
        f"{len(orders[0])} ({','.join(orders[0])}). Name every band in order with --bands, "
        f"writing {UNUSED} for one to leave out."
    )


def _count(bands: int) -> str:
    return "1 band" if bands == 1 else f"{bands} bands"


def _layout(names: dict[int, str], evidence: str, alpha: int | None) -> Layout:
    numbers = {name: number for number, name in names.items() if name not in (ALPHA, UNUSED)}
    return Layout(numbers, dict.fromkeys(numbers, evidence), alpha)


def _layout_from_file(dataset: Any, numbers: list[int], alpha: int | None) -> Layout:
    descriptions = described_bands(dataset.descriptions)
    described = {number: name for number in numbers if (name := descriptions[number - 1])}
    tags = {number: dataset.colorinterp[number - 1].name for number in numbers}
    tagged = {number: tag for number, tag in tags.items() if tag in _COLOUR_TAGS}
    if described and any(
        tagged.get(number, name) != name for number, name in described.items() if number <= 3
    ):
        tagged = {}  # Writers tag the first three bands as RGB whatever they hold.
    names = tagged | described
    evidence = {
        name: "by its description" if number in described else "by its colour tag"
        for number, name in names.items()
    }
    if list(tags.values()) == [*RGB, ALPHA] and list(names.values()) == list(RGB):
        names[4], evidence["nir"] = "nir", "tagged alpha, but it holds imagery, as NAIP's NIR does"
    if cause := _doubt(names, numbers, only_default_tags=not described and tuple(tagged.values()) == RGB):
        return Layout({}, {}, alpha, f"{cause}. {_advice(len(numbers))}")
    return Layout({name: number for number, name in names.items() if name != ALPHA}, evidence, alpha)


def _doubt(names: dict[int, str], numbers: list[int], only_default_tags: bool) -> str | None:
    if not names:
        return f"the file does not say what its {_count(len(numbers))} hold{'s' * (len(numbers) == 1)}"
    if len(set(names.values())) < len(names):
        return f"two of its bands have the same name ({','.join(names.values())})"
    if only_default_tags and len(names) < len(numbers):
        return (
            f"its {_count(len(numbers))} have no names, and stitching software tags the first three "
            "as red, green and blue whatever they hold"
        )
    return None


def _advice(count: int) -> str:
    if count == 1:
        return "If each band is a file of its own, pass them as --band nir=FILE --band red=FILE ..."
    fitting = {name: order for name, orders in SENSORS.items() for order in orders if len(order) == count}
    if not fitting:
        return f"Name them in order with --bands, writing {UNUSED} for one to leave out."
    return (
        f"Name them in order, such as --bands {','.join(next(iter(fitting.values())))} "
        f"({UNUSED} leaves one out), or pass --sensor {' or '.join(fitting)}."
    )


def _find_alpha(dataset: Any) -> int | None:
    """The band that marks the flight's edge. Tags mislead both ways, so its values have the last word."""
    described = described_bands(dataset.descriptions)
    if ALPHA in described:
        return described.index(ALPHA) + 1
    for number, tag in zip(dataset.indexes, dataset.colorinterp, strict=True):
        if tag.name == ALPHA and not described[number - 1]:
            share = _opaque_share(dataset, number)
            if share is None or share > 0.5:
                return int(number)
    if dataset.count >= 4 and dataset.colorinterp[-1].name in ("undefined", "gray") and not described[-1]:
        return dataset.count if (_opaque_share(dataset, dataset.count) or 0) > 0.95 else None
    return None


def _opaque_share(dataset: Any, number: int) -> float | None:
    """How many of a band's non-zero pixels have a value that means opaque. None if too few are non-zero."""
    for per_side in (6, 24):
        windows = lattice(dataset.height, dataset.width, per_side)
        sample = np.concatenate(
            [dataset.read(number, window=gdal_window(window)).ravel() for window in windows]
        )
        values = sample[sample > 0]
        top = values.max(initial=0).item()
        if top in (1, 255, 32767, 65535):
            return float(np.mean(values >= 0.98 * top))  # Lossy compression falls a little short of 255.
        if values.size > sample.size / 10:  # Fewer may be only the faint rim that lossy compression leaves.
            return 0.0
    return None
