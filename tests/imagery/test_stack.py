import numpy as np
import pytest
from affine import Affine
from mosaics import ONE_CM, noise, write_mosaic

from agriseg.errors import InputError
from agriseg.field.indices import choose_indices
from agriseg.imagery.open import open_band_files
from agriseg.imagery.pixels import Window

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


@pytest.mark.parametrize(
    ("nir", "red", "source"),
    [
        (noise(1, dtype="uint16"), noise(1), None),
        (noise(1) / 400, noise(1, dtype="float32") / 900, "reflectance"),
    ],
)
def test_an_index_needs_files_on_one_scale_but_not_of_one_type(tmp_path, nir, red, source):
    files = {"nir": write_mosaic(tmp_path / "n.tif", nir), "red": write_mosaic(tmp_path / "r.tif", red)}
    assert choose_indices(open_band_files(files)).sources.get("ndvi") == source


@pytest.mark.parametrize(("fill", "valid_rows"), [(0, 150), (255, 200)], ids=["surround", "saturated"])
def test_a_band_files_unmasked_black_surround_is_outside(tmp_path, fill, valid_rows):
    values = noise(1, 200, 200)
    values[:, :50] = fill
    stack = open_band_files({band: write_mosaic(tmp_path / f"{band}.tif", values) for band in ("nir", "red")})
    assert stack.read(Window(0, 0, 200, 200), stack.bands).valid.sum() == valid_rows * 200
    assert len(stack.notes) == (fill == 0)


def test_sentinel_files_are_known_by_their_products_name(tmp_path):
    product = tmp_path / "S2B_MSIL2A_20220601T103629_N0400_R008_T32UNE.SAFE"
    counts = noise(1, dtype="uint16") * 10
    stack = open_band_files({"red": write_mosaic(product / "B04_10m.tif", counts + 1000)})
    np.testing.assert_allclose(stack.read(WHOLE, ["red"]).values, counts / 10_000, atol=1e-6)
    preview = open_band_files({"red,green,blue": write_mosaic(product / "TCI_10m.tif", noise(3))})
    np.testing.assert_array_equal(preview.read(WHOLE, preview.bands).values, noise(3))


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
