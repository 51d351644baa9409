import numpy as np
import pytest
from affine import Affine
from mosaics import ONE_CM, noise, write_mosaic

from agriseg.errors import InputError
from agriseg.imagery.open import open_band_files
from agriseg.imagery.pixels import Window
from agriseg.imagery.source import radiometry

WHOLE = Window(0, 0, 40, 60)


def test_band_files_read_as_one_image(tmp_path):
    values = noise(4)
    values[3, :5] = 0
    files = {
        "NIR": write_mosaic(tmp_path / "n.tif", values[3:], nodata=0),
        "red,green,blue": write_mosaic(tmp_path / "rgb.tif", values[:3]),
    }
    pixels = open_band_files(files).read(WHOLE, ["green", "nir"])
    assert pixels.valid.sum() == 35 * 60
    np.testing.assert_array_equal(pixels.values[:, 5:], values[[1, 3], 5:])


def test_a_coarser_shifted_band_is_aligned_by_its_georeference(tmp_path):
    def slope(rows, cols):
        return (3 * rows + cols)[None].astype("float32")

    rows, cols = np.indices((40, 60)) + 0.5
    coarse_rows, coarse_cols = np.indices((30, 20)) + 0.5
    files = {
        "nir": write_mosaic(
            tmp_path / "n.tif",
            slope(2 * coarse_rows - 7, 2 * coarse_cols + 10),
            transform=ONE_CM @ Affine(2, 0, 10, 0, 2, -7),
        ),
        "red": write_mosaic(tmp_path / "r.tif", slope(rows, cols)),
    }
    stack = open_band_files(files)
    np.testing.assert_array_equal(stack.read(WHOLE, ["red", "nir"]).valid, (cols > 10) & (cols < 50))
    red, nir = stack.read(Window(3, 12, 30, 35), ["red", "nir"]).values
    np.testing.assert_allclose(nir, red, atol=0.1)
    assert not stack.read(Window(0, 55, 5, 5), ["nir"]).valid.any()


def test_files_of_different_types_are_on_different_scales(tmp_path):
    files = {
        "nir": write_mosaic(tmp_path / "n.tif", noise(1, dtype="uint16")),
        "red": write_mosaic(tmp_path / "r.tif", noise(1)),
    }
    assert radiometry(open_band_files(files), ["nir", "red"]) == "mixed"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transform": ONE_CM @ Affine.translation(500, 0)}, "does not overlap"),
        ({"crs": None}, "cannot be aligned"),
    ],
)
def test_files_that_cannot_be_aligned_are_refused(tmp_path, options, message):
    files = {
        "red": write_mosaic(tmp_path / "r.tif", noise(1)),
        "nir": write_mosaic(tmp_path / "n.tif", noise(1), **options),
    }
    with pytest.raises(InputError, match=message):
        open_band_files(files)
