"""Growth rates and logistic curves with 95% intervals."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from agriseg.leaf.growth.student import t_95

Values: TypeAlias = NDArray[np.float64]

_FEWEST_LOGISTIC_POINTS = 5
_WIDEST_ASYMPTOTE, _WIDEST_RATE = 2.0, 4.0
"""A logistic fit is withheld if an interval's upper end is over this many times its lower end."""
_MOST_CORRELATION = 0.9
_MOST_STEPS = 100
_LIMITS = np.array([(-9, -3, -3), (20, 7, 4)])
"""Of log area, log rate and midpoint, where the largest area and the series' length are 1."""


class Estimate(NamedTuple):
    """A value and its 95% interval, where the data give one."""

    value: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Logistic:
    """area = final_area / (1 + exp(-rate_per_day × (day - midpoint_day)))"""

    final_area: Estimate
    rate_per_day: Estimate
    midpoint_day: Estimate

    def at(self, days: Values) -> Values:
        progress = self.rate_per_day.value * (days - self.midpoint_day.value)
        return np.asarray(self.final_area.value * np.exp(-np.logaddexp(0, -progress)))


def relative_growth_rate(days: Values, areas: Values) -> Estimate | None:
    """The slope of log area over time, per day."""
    if len(days) < 2:
        return None
    design = np.column_stack([days - days.mean(), np.ones(len(days))])
    fitted = np.linalg.lstsq(design, np.log(areas))[0]
    slope = float(fitted[0])
    if len(days) == 2:
        return Estimate(slope)
    margin = float(_margins(design, np.log(areas) - design @ fitted)[0])
    return Estimate(slope, slope - margin, slope + margin)


def fit_logistic(days: Values, areas: Values) -> Logistic | str:
    """The fit, or the reason why the data do not determine one.

    Square roots are fitted, because an area's error grows with its outline. In logs, the first specks of
    a leaf would decide its final area.
    """
    if len(days) < _FEWEST_LOGISTIC_POINTS:
        return f"fewer than {_FEWEST_LOGISTIC_POINTS} times"
    span, roots = days[-1] - days[0], np.sqrt(areas / areas.max())
    times = (days - days[0]) / span

    start = np.array([0.1, np.log(6), times[np.argmax(areas > areas.max() / 2)]])
    best, has_settled = _descend(times, roots, start)
    log_area, log_rate, midpoint = best.tolist()
    if midpoint > 1:
        return "growth has not slowed yet"
    margins = _margins(_logistic_slopes(times, best), _logistic_roots(times, best) - roots)
    is_narrow = (2 * margins[:2] < np.log([_WIDEST_ASYMPTOTE, _WIDEST_RATE])).all()
    if not has_settled or not is_narrow or (best == _LIMITS).any():
        return "the data do not determine it"
    around = np.array([0, -1, 1])
    return Logistic(
        Estimate(*(areas.max() * np.exp(log_area + around * margins[0])).tolist()),
        Estimate(*(np.exp(log_rate + around * margins[1]) / span).tolist()),
        Estimate(*(days[0] + span * (midpoint + around * margins[2])).tolist()),
    )


def _descend(times: Values, roots: Values, best: Values) -> tuple[Values, bool]:
    """The least-squares parameters, by Levenberg and Marquardt's method, and whether it converged."""
    errors, damping = _logistic_roots(times, best) - roots, 0.1
    for _ in range(_MOST_STEPS):
        slopes = _logistic_slopes(times, best)
        step = np.linalg.solve(slopes.T @ slopes + damping * np.eye(3), slopes.T @ errors)
        if np.abs(step).max() < 1e-8:
            return best, True
        tried = np.clip(best - step, *_LIMITS)
        tried_errors = _logistic_roots(times, tried) - roots
        if tried_errors @ tried_errors < errors @ errors:
            best, errors, damping = tried, tried_errors, max(damping / 5, 1e-12)
        else:
            damping *= 5
    return best, False


def _logistic_roots(times: Values, parameters: Values) -> Values:
    log_area, log_rate, midpoint = parameters
    return np.asarray(np.exp((log_area - np.logaddexp(0, np.exp(log_rate) * (midpoint - times))) / 2))


def _logistic_slopes(times: Values, parameters: Values) -> Values:
    """How `_logistic_roots` changes with each parameter, (N, 3)."""
    roots, rate = _logistic_roots(times, parameters), np.exp(parameters[1])
    by_time = rate * (1 - roots**2 / np.exp(parameters[0]))
    return np.column_stack([roots, roots * by_time * (times - parameters[2]), -roots * by_time]) / 2


def _margins(jacobian: Values, residuals: Values) -> Values:
    """Half of each parameter's interval.

    Frames close in time err alike, so they count as fewer independent ones, by their lag-one correlation.
    """
    count, parameters = jacobian.shape
    if np.linalg.cond(jacobian) > 1e7:
        return np.full(parameters, np.inf)
    squares = max(float(residuals @ residuals), 1e-18)
    measured = float(residuals[1:] @ residuals[:-1]) / squares
    # Fitting takes correlation out of the residuals, the more so the fewer they are.
    correlation = np.clip(measured + parameters * (1 + 2 * measured) / count, 0, _MOST_CORRELATION)
    inflation = (1 + correlation) / (1 - correlation)
    freedom = count - parameters
    weights = np.linalg.pinv(jacobian)
    leverage = np.einsum("ij,ji->i", jacobian, weights)
    # The larger of the usual variance and one that lets each point have its own scatter (HC2).
    usual = (weights**2).sum(axis=1) * squares / freedom
    variances = np.maximum(usual, weights**2 @ (residuals**2 / np.maximum(1 - leverage, 1e-6))) * inflation
    return np.asarray(t_95(float(max(freedom / inflation, min(freedom, 4)))) * np.sqrt(variances))
