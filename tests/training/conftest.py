import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def data(tmp_path):
    random = np.random.default_rng(0)
    for index in range(6):
        mask = np.kron(random.random((4, 4)) < 0.3, np.ones((16, 16))).astype(np.uint8)
        image = np.uint8([(130, 90, 60), (40, 170, 50)])[mask] + random.integers(
            30, size=(64, 64, 3), dtype=np.uint8
        )
        for folder, picture in {"images": image, "masks": mask}.items():
            (tmp_path / "data" / folder).mkdir(parents=True, exist_ok=True)
            Image.fromarray(picture).save(tmp_path / "data" / folder / f"{index}.png")
    return tmp_path / "data"
