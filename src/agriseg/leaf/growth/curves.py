"""Area over time for each plant and each leaf, with what can be fitted to it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from agriseg.leaf.growth.fits import Estimate, Logistic, Values, fit_logistic, relative_growth_rate
from agriseg.leaf.growth.frames import Series, Sighting, natural
from agriseg.leaf.traits import CUT, HIDDEN

Unit: TypeAlias = Literal["cm2", "px"]


@dataclass(frozen=True)
class Point:
    """The leaves of one curve at one time. `left_out` says why their area is not fitted."""

    day: float
    leaves: tuple[Sighting, ...]
    area: float | None
    left_out: str | None


@dataclass(frozen=True)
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


def fitted(points: Sequence[Point]) -> tuple[Values, Values]:
    """The days and areas that count."""
    kept = [point for point in points if not point.left_out]
    return np.array([point.day for point in kept], float), np.array([point.area for point in kept], float)


def curves_of(series: Series, unit: Unit, is_comparable: bool) -> list[Curve]:
    """The plant's curve, then its leaves'. Hidden parts are no loss to a projected area, but cut ones are."""

    def point(day: float, leaves: Sequence[Sighting], spoiling: Sequence[str]) -> Point:
        area = area_of(leaves, unit)
        flag = next((flag for flag in spoiling if any(flag in leaf.flags for leaf in leaves)), None)
        left_out = "no scale" if not is_comparable else flag if area else "no area"
        return Point(day, tuple(leaves), area, left_out)

    def curve(leaf: str | None, points: Sequence[Point]) -> Curve:
        days, areas = fitted(points)
        fit = fit_logistic(days, areas) if is_comparable else "no scale"
        logistic, reason = (None, fit) if isinstance(fit, str) else (fit, None)
        rate = relative_growth_rate(days, areas)
        return Curve(
            series.plant, series.camera, series.treatment, leaf, tuple(points), rate, logistic, reason
        )

    by_leaf = defaultdict(list)
    for frame in series.frames:
        for leaf in frame.leaves:
            by_leaf[leaf.identity].append(point(frame.day, [leaf], (CUT, HIDDEN)))
    plant = curve(None, [point(frame.day, frame.leaves, (CUT,)) for frame in series.frames])
    return [plant, *(curve(name, by_leaf[name]) for name in sorted(by_leaf, key=natural))]
