import pytest
from quick_training import write_spots


@pytest.fixture
def data(tmp_path):
    return write_spots(tmp_path / "data")
