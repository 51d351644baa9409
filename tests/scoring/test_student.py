import pytest
from scipy import stats

from agriseg.scoring.student import t_95, two_sided_p


@pytest.mark.parametrize("freedom", [1, 1.3, 2, 4.5, 33.3, 1000, 20_000])
def test_students_t_agrees_with_scipy(freedom):
    assert t_95(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-9)
    for t in (0, -0.5, 3, 30):
        assert two_sided_p(t, freedom) == pytest.approx(2 * stats.t.sf(abs(t), freedom), rel=1e-8)
