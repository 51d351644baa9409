"""Student's t distribution, for one degree of freedom or more. SciPy would add 150 MB for this."""

import math
from functools import lru_cache

import numpy as np

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(200)


def two_sided_p(t: float, freedom: float) -> float:
    """With t = √freedom / tan(angle), the density is a power of the angle's sine."""
    reach, shares = math.atan2(math.sqrt(freedom), abs(t)), (_NODES + 1) / 2
    # Squaring crowds the nodes towards 0, where a fractional power is not smooth.
    area = reach * (_WEIGHTS * shares) @ np.sin(reach * shares**2) ** (freedom - 1)
    return min(float(2 * math.sqrt(freedom) * _density(0, freedom) * area), 1)


@lru_cache
def t_95(freedom: float) -> float:
    """How many standard errors a 95% interval reaches to each side, by Newton's method from below."""
    t = 1.95
    while (excess := two_sided_p(t, freedom) - 0.05) > 1e-11:
        t += excess / (2 * _density(t, freedom))
    return t


def _density(t: float, freedom: float) -> float:
    peak = math.exp(math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2)) / math.sqrt(math.pi * freedom)
    return peak * math.pow(1 + t * t / freedom, -(freedom + 1) / 2)
