import numpy as np
import pytest
from mosaics import noise, write_mosaic

from agriseg.errors import InputError
from agriseg.imagery.bands import band_names, described_bands
from agriseg.imagery.open import open_imagery
from agriseg.imagery.pixels import Window

WHOLE = Window(0, 0, 40, 60)


def test_names_are_understood_however_they_are_typed():
    assert band_names(["NIR", " R", "Red Edge", "-", "skip", "Height"]) == (
        "nir",
        "red",
        "rededge",
        "-",
        "-",
        "height",
    )


def test_a_band_named_twice_is_refused():
    with pytest.raises(InputError, match="red is named twice"):
        band_names(["red", "R"])


@pytest.mark.parametrize(
    ("descriptions", "expected"),
    [
        (
            ["Red-650", "Red edge (717 nm)", "near_infrared", "Band 4: Blue"],
            ["red", "rededge", "nir", "blue"],
        ),
        (["B02", "B03", "B04", "B08"], ["blue", "green", "red", "nir"]),
        (["842nm", "Band 2 (560.5 nm)", "1610 nm"], ["nir", "green", None]),
        (["b01", "b02", "b03", "b04"], [None] * 4),
        (["Band 1", "B2", None, "Gamma0_VV"], [None] * 4),
    ],
)
def test_descriptions(descriptions, expected):
    assert described_bands(descriptions) == expected


def test_descriptions_overrule_colour_tags(tmp_path):
    values = noise(4)
    path = write_mosaic(
        tmp_path / "a.tif", values, ["Green", "Red", "RedEdge", "NIR"], "red green blue alpha"
    )
    pixels = open_imagery(path).read(WHOLE, ["nir", "green"])
    np.testing.assert_array_equal(pixels.values, values[[3, 0]])


def test_colour_tags_give_the_order(tmp_path):
    path = write_mosaic(tmp_path / "a.tif", noise(3, dtype="uint16"), tags="blue green red")
    assert open_imagery(path).bands == ("blue", "green", "red")


@pytest.mark.parametrize(
    ("count", "options", "advice"),
    [
        (1, {}, "--band nir=FILE"),
        (3, {}, "--bands red,green,blue"),
        (4, {}, "--sensor naip"),
        (5, {"tags": "red green blue undefined undefined"}, "--sensor micasense"),
        (3, {"names": ["Blue-444", "Blue-475", "Red"]}, "same name"),
    ],
)
def test_bands_are_never_guessed(tmp_path, count, options, advice):
    imagery = open_imagery(write_mosaic(tmp_path / "a.tif", noise(count), **options))
    assert imagery.bands == ()
    assert advice in imagery.band_problem


def test_nir_tagged_as_alpha_stays_nir(tmp_path):
    values = noise(4)
    values[3, :10] = 0  # Water.
    imagery = open_imagery(write_mosaic(tmp_path / "a.tif", values, tags="red green blue alpha"))
    assert imagery.bands == ("red", "green", "blue", "nir")
    assert imagery.read(WHOLE, ["red"]).valid.all()


def test_the_user_can_call_a_band_alpha(tmp_path):
    values = noise(4)
    values[3, :10] = 0
    imagery = open_imagery(write_mosaic(tmp_path / "a.tif", values), ["red", "green", "blue", "alpha"])
    assert imagery.read(WHOLE, ["red"]).valid.sum() == 30 * 60


def test_presets_and_band_lists_leave_alpha_out(tmp_path):
    values = noise(6, dtype="uint16")
    values[5] = 65535
    path = write_mosaic(tmp_path / "a.tif", values)
    assert open_imagery(path, sensor="MicaSense").bands == ("blue", "green", "red", "rededge", "nir")
    assert open_imagery(path, ["-", "-", "r", "n", "-"]).band_origins == {
        "red": "band 3, by --bands",
        "nir": "band 4, by --bands",
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bands": ["red", "nir"]}, "has 3 bands, but --bands names 2"),
        ({"sensor": "sequoia"}, "--sensor sequoia names 4"),
        ({"sensor": "kodak"}, "Choose from rgb"),
    ],
)
def test_names_that_do_not_fit_are_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        open_imagery(write_mosaic(tmp_path / "a.tif", noise(3)), **options)
