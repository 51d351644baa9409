"""Student's t distribution, for any positive degrees of freedom. SciPy would add 140 MB for this."""

from functools import lru_cache

import mpmath


def two_sided_p(t: float, freedom: float) -> float:
    return float(mpmath.betainc(freedom / 2, 0.5, 0, freedom / (freedom + t * t), regularized=True))


@lru_cache(maxsize=1024)
def t_95(freedom: float) -> float:
    """How many standard errors a 95% interval reaches to each side."""
    start = 1.96 + 2.4 / freedom + 8 / freedom**3
    return float(
        mpmath.fp.findroot(lambda t: two_sided_p(t, freedom) - 0.05, (start, start * 1.001), tol=1e-9)
    )
