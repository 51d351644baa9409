"""Growth rates and logistic curves with 95% intervals.

A trial has thousands of short curves, so those of one length are fitted together, as rows (curves, times).
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agriseg.scoring.student import t_95

type Values = NDArray[np.float64]

_FEWEST_LOGISTIC_POINTS = 5
_WIDEST_INTERVALS = np.log([2, 4])
"""A logistic fit is withheld if its area's or rate's interval spans more than these factors."""
_LIMITS = np.array([(-9, -3, -3), (20, 7, 4)])
"""Of log area, log rate and midpoint, where the largest area and the series' length are 1."""
_MOST_CORRELATION = 0.9
_MOST_STEPS = 100
_CURVES_AT_ONCE = 512
_AROUND = np.array([0, -1, 1])


class Sizes(NamedTuple):
    """One curve's areas, in order of time."""

    days: Values
    areas: Values


class Estimate(NamedTuple):
    """A value and its 95% interval, where the data give one."""

    value: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, slots=True)
class Logistic:
    """area = final_area / (1 + exp(-rate_per_day × (day - midpoint_day)))"""

    final_area: Estimate
    rate_per_day: Estimate
    midpoint_day: Estimate

    def at(self, days: Values) -> Values:
        progress = self.rate_per_day.value * (days - self.midpoint_day.value)
        return np.asarray(self.final_area.value * np.exp(-np.logaddexp(0, -progress)))


def relative_growth_rates(curves: Sequence[Sizes]) -> list[Estimate | None]:
    """Each curve's slope of log area over time, per day."""
    return _by_length(_rates, curves)


def fit_logistics(curves: Sequence[Sizes]) -> list[Logistic | str]:
    """Each curve's fit, or the reason why its data do not determine one."""
    return _by_length(_logistics, curves)


def _by_length[Fit](fit: Callable[[Values, Values], Iterable[Fit]], curves: Sequence[Sizes]) -> list[Fit]:
    places = defaultdict(list)
    for place, curve in enumerate(curves):
        places[len(curve.days)].append(place)
    fits: dict[int, Fit] = {}
    for alike in places.values():
        for start in range(0, len(alike), _CURVES_AT_ONCE):
            batch = alike[start : start + _CURVES_AT_ONCE]
            days, areas = np.array([curves[place] for place in batch]).swapaxes(0, 1)
            fits.update(zip(batch, fit(days, areas), strict=True))
    return [fits[place] for place in range(len(curves))]


def _rates(days: Values, areas: Values) -> Sequence[Estimate | None]:
    if days.shape[1] < 2:
        return [None] * len(days)
    times, logs = (values - values.mean(axis=1, keepdims=True) for values in (days, np.log(areas)))
    slopes = (times * logs).sum(axis=1, keepdims=True) / (times**2).sum(axis=1, keepdims=True)
    if days.shape[1] == 2:
        return [Estimate(*slope) for slope in slopes.tolist()]
    margins = _margins(np.dstack([times, np.ones_like(times)]), logs - slopes * times)
    return [Estimate(*row) for row in (slopes + _AROUND * margins[:, :1]).tolist()]


def _logistics(days: Values, areas: Values) -> list[Logistic | str]:
    """Square roots are fitted, because an area's error grows with its outline.

    In logs, the first specks of a leaf would decide its final area.
    """
    if days.shape[1] < _FEWEST_LOGISTIC_POINTS:
        return [f"fewer than {_FEWEST_LOGISTIC_POINTS} times"] * len(days)
    first, span, largest = days[:, :1], days[:, -1:] - days[:, :1], areas.max(axis=1, keepdims=True)
    times, roots = (days - first) / span, np.sqrt(areas / largest)
    half_grown = times[np.arange(len(times)), np.argmax(areas > largest / 2, axis=1)]
    start = np.column_stack(np.broadcast_arrays(0.1, np.log(6), half_grown))
    best, has_settled = _descend(times, roots, start)
    margins = _margins(_logistic_slopes(times, best), _logistic_roots(times, best) - roots)
    is_narrow = (2 * margins[:, :2] < _WIDEST_INTERVALS).all(axis=1)
    is_free = ((best > _LIMITS[0]) & (best < _LIMITS[1])).all(axis=1)
    fits: list[Logistic | str] = []
    for row, is_determined in enumerate(has_settled & is_narrow & is_free):
        if best[row, 2] > 1:
            fits.append("growth has not slowed yet")
        elif not is_determined:
            fits.append("the data do not determine it")
        else:
            log_area, log_rate, midpoint = best[row, :, None] + _AROUND * margins[row, :, None]
            area, rate = largest[row] * np.exp(log_area), np.exp(log_rate) / span[row]
            day = first[row] + span[row] * midpoint
            fits.append(Logistic(*(Estimate(*each.tolist()) for each in (area, rate, day))))
    return fits


def _descend(times: Values, roots: Values, start: Values) -> tuple[Values, NDArray[np.bool_]]:
    """The least-squares parameters, by Levenberg and Marquardt's method, and whether they converged."""
    best, errors = start.copy(), _logistic_roots(times, start) - roots
    damping, has_settled = np.full(len(best), 0.1), np.zeros(len(best), np.bool_)
    for _ in range(_MOST_STEPS):
        rows = np.flatnonzero(~has_settled)
        if not rows.size:
            break
        slopes = _logistic_slopes(times[rows], best[rows])
        across = slopes.swapaxes(1, 2)
        curvature = across @ slopes + damping[rows, None, None] * np.eye(3)
        steps = np.linalg.solve(curvature, across @ errors[rows, :, None])[..., 0]
        has_settled[rows] = np.abs(steps).max(axis=1) < 1e-8
        tried = np.clip(best[rows] - steps, *_LIMITS)
        tried_errors = _logistic_roots(times[rows], tried) - roots[rows]
        is_better = (tried_errors**2).sum(axis=1) < (errors[rows] ** 2).sum(axis=1)
        best[rows[is_better]], errors[rows[is_better]] = tried[is_better], tried_errors[is_better]
        damping[rows] = np.maximum(damping[rows] * np.where(is_better, 1 / 5, 5), 1e-12)
    return best, has_settled


def _logistic_roots(times: Values, parameters: Values) -> Values:
    log_area, log_rate, midpoint = parameters.T[..., None]
    return np.asarray(np.exp((log_area - np.logaddexp(0, np.exp(log_rate) * (midpoint - times))) / 2))


def _logistic_slopes(times: Values, parameters: Values) -> Values:
    """How `_logistic_roots` changes with each parameter, (curves, times, 3)."""
    log_area, log_rate, midpoint = parameters.T[..., None]
    roots = _logistic_roots(times, parameters)
    by_time = roots * np.exp(log_rate) * (1 - roots**2 / np.exp(log_area))
    return np.dstack([roots, by_time * (times - midpoint), -by_time]) / 2


def _margins(slopes: Values, residuals: Values) -> Values:
    """Half of each parameter's interval, (curves, parameters), from `slopes` (curves, times, parameters).

    Frames close in time err alike, so they count as fewer independent ones, by their lag-one correlation.
    """
    _, count, parameters = slopes.shape
    freedom, squares = count - parameters, np.maximum((residuals**2).sum(axis=1), 1e-18)
    measured = (residuals[:, 1:] * residuals[:, :-1]).sum(axis=1) / squares
    # Fitting takes correlation out of the residuals, the more so the fewer they are.
    correlation = np.clip(measured + parameters * (1 + 2 * measured) / count, 0, _MOST_CORRELATION)
    inflation = (1 + correlation) / (1 - correlation)
    weights = np.linalg.pinv(slopes).swapaxes(1, 2)
    leverage = (slopes * weights).sum(axis=2)
    # The larger of the usual variance and one that lets each point have its own scatter (HC2).
    usual = (weights**2).sum(axis=1) * squares[:, None] / freedom
    own = (weights**2 * (residuals**2 / np.maximum(1 - leverage, 1e-6))[..., None]).sum(axis=1)
    reach = [t_95(each) for each in np.maximum(freedom / inflation, min(freedom, 4)).tolist()]
    margins = (reach * np.sqrt(inflation))[:, None] * np.sqrt(np.maximum(usual, own))
    return np.asarray(np.where(np.linalg.cond(slopes)[:, None] > 1e7, np.inf, margins))
