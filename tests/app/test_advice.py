import pytest
from fakes import colour_model
from mosaics import noise, write_mosaic

import agriseg
from agriseg.app.workspace import Workspace


def shown(folder, call, *arguments, **options):
    with pytest.raises(agriseg.InputError, match="--") as error:
        call(*arguments, **options)
    message = Workspace(folder).shorten(error.value)
    assert "--" not in message
    return message


def test_a_map_advises_the_pages_controls(tmp_path):
    model = colour_model(tmp_path / "m.agriseg", {"soil": (50, 50, 50), "weed": (200, 200, 200)})
    mosaic = write_mosaic(tmp_path / "a.tif", noise(2), ("nir", "red"))
    assert "Change the bands" in shown(tmp_path, agriseg.map_field, mosaic, tmp_path / "out", model=model)


@pytest.mark.parametrize(
    ("photo", "pattern"),
    [("plant1.jpg", None), ("day1.jpg", None), ("a.jpg", "{plant}_{day}"), ("a.jpg", "a")],
)
def test_growth_advises_the_pages_controls(tmp_path, photo, pattern):
    (table := tmp_path / "leaves.csv").write_text(f"photo,leaf,area_cm2\n{photo},1,2.5\n")
    assert "Pattern" in shown(tmp_path, agriseg.analyse_growth, table, tmp_path / "out", pattern=pattern)
