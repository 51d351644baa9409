"""Area over time for each plant and each leaf, with what can be fitted to it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from agriseg.leaf.growth.facts import natural
from agriseg.leaf.growth.fits import Estimate, Logistic, Sizes, fit_logistics, relative_growth_rates
from agriseg.leaf.growth.series import Series
from agriseg.leaf.growth.sightings import Sighting
from agriseg.leaf.traits import CUT, HIDDEN

type Unit = Literal["cm2", "px"]
UNIT_SYMBOLS = {"cm2": "cm²", "px": "px"}
_NO_SCALE = "no scale"


class Point(NamedTuple):
    """The leaves of one curve at one time. `left_out` says why their area is not fitted."""

    day: float
    leaves: tuple[Sighting, ...]
    area: float | None
    left_out: str | None


@dataclass(frozen=True, slots=True)
class Curve:
    """A leaf's area over time or, where `leaf` is None, the plant's projected area, as one camera sees it."""

    plant: str
    camera: str
    treatment: str
    leaf: str | None
    points: tuple[Point, ...]
    rgr_per_day: Estimate | None
    logistic: Logistic | None
    no_logistic_reason: str | None


def area_of(leaves: Sequence[Sighting], unit: Unit) -> float | None:
    areas = [leaf.area_cm2 if unit == "cm2" else leaf.area_px for leaf in leaves]
    return None if None in areas else sum(filter(None, areas))


def fitted(points: Sequence[Point]) -> Sizes:
    """The days and areas that count."""
    kept = [point for point in points if not point.left_out]
    return Sizes(np.array([point.day for point in kept]), np.array([point.area for point in kept], float))


def curves_of(series: Sequence[Series], unit: Unit, is_comparable: bool) -> list[Curve]:
    """Each plant's curve, followed by its leaves'. Nothing is fitted unless the areas are comparable."""
    courses = [(each, *course) for each in series for course in _courses(each, unit, is_comparable)]
    sizes = [fitted(points) for _, _, points in courses]
    rates = relative_growth_rates(sizes)
    fits: Sequence[Logistic | str] = fit_logistics(sizes) if is_comparable else [_NO_SCALE] * len(sizes)
    curves = []
    for (each, leaf, points), rate, fit in zip(courses, rates, fits, strict=True):
        logistic, reason = (None, fit) if isinstance(fit, str) else (fit, None)
        curves.append(Curve(each.plant, each.camera, each.treatment, leaf, points, rate, logistic, reason))
    return curves


def _courses(
    series: Series, unit: Unit, is_comparable: bool
) -> Iterator[tuple[str | None, tuple[Point, ...]]]:
    """Hidden parts are no loss to a plant's projected area, but cut ones are."""

    def point(day: float, leaves: tuple[Sighting, ...], spoiling: Sequence[str]) -> Point:
        area = area_of(leaves, unit)
        if not is_comparable:
            return Point(day, leaves, area, _NO_SCALE)
        if not area:
            return Point(day, leaves, area, "no area")
        flags = [flag for flag in spoiling for leaf in leaves if flag in leaf.flags]
        return Point(day, leaves, area, flags[0] if flags else None)

    yield None, tuple(point(frame.day, frame.leaves, (CUT,)) for frame in series.frames)
    by_leaf = defaultdict(list)
    for frame in series.frames:
        for leaf in frame.leaves:
            by_leaf[leaf.identity].append(point(frame.day, (leaf,), (CUT, HIDDEN)))
    for name in sorted(by_leaf, key=natural):
        yield name, tuple(by_leaf[name])
