import numpy as np
import pytest

from agriseg.imagery.pixels import Pixels
from agriseg.models.prepare import prepared


@pytest.mark.parametrize("size", [(40, 50), (64, 64)])
@pytest.mark.parametrize("imaged", [1, 0.7])
def test_bytes_are_prepared_as_their_values_in_any_other_type(size, imaged):
    random = np.random.default_rng(0)
    values = random.integers(256, size=(3, 45, 60), dtype=np.uint8)[:, 5:, 10:]
    valid = random.random((40, 50)) < imaged
    looked_up, computed = (
        prepared(Pixels(each, valid), [30.5, 255, 99], ("red", "green", "nir"), valid.shape, size)
        for each in (values, values.astype(np.uint16))
    )
    np.testing.assert_array_equal(looked_up.values, computed.values)
    np.testing.assert_array_equal(looked_up.valid, computed.valid)
    assert not looked_up.values[:, ~looked_up.valid].any()
