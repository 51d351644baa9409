import struct
import subprocess
import sys

import cv2
import numpy as np
import pytest
import rasterio
from mosaics import noise, write_mosaic
from PIL import Image

from agriseg.errors import InputError
from agriseg.field.describe import describe_raster
from agriseg.field.indices import choose_indices
from agriseg.imagery.open import open_imagery
from agriseg.imagery.pixels import Window
from agriseg.imagery.registration import band_shift_px, registration_problem

NAMES = ["blue", "green", "red", "rededge", "nir"]
FLOWN = np.ones((40, 60), bool)
FLOWN[:15, :25] = False
VRT = '<VRTDataset rasterXSize="60" rasterYSize="40"><VRTRasterBand dataType="Byte" band="1"/></VRTDataset>'


def read_all(path, **options):
    imagery = open_imagery(path, **options)
    return imagery.read(Window(0, 0, imagery.height, imagery.width), imagery.bands)


def filled(value, dtype):
    return np.where(FLOWN, noise(5, dtype=dtype), value).astype(dtype)


def with_alpha(opaque):
    return np.concatenate([noise(5, dtype="uint16"), FLOWN[None] * np.uint16(opaque)])


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (filled(0, "uint16"), {"nodata": 0}),
        (filled(-10000, "float32"), {"nodata": -10000}),
        (filled(-10000, "float32"), {}),
        (filled(-9999, "int16"), {}),
        (filled(np.nan, "float32"), {"nodata": 0}),
        (filled(np.inf, "float64"), {}),
        (noise(5), {"mask": FLOWN}),
        (with_alpha(255), {"tags": "gray undefined undefined undefined undefined alpha"}),
        (with_alpha(65535), {}),
    ],
    ids=["nodata", "fill", "undeclared", "undeclared-int", "nan", "inf", "mask", "alpha-6", "untagged-alpha"],
)
def test_every_way_of_marking_the_outside(tmp_path, values, options):
    pixels = read_all(write_mosaic(tmp_path / "a.tif", values, [*NAMES, None][: len(values)], **options))
    np.testing.assert_array_equal(pixels.valid, FLOWN)
    np.testing.assert_array_equal(pixels.values, noise(5) * FLOWN)


def test_a_sidecar_mask_and_nodata_combine(tmp_path):
    values = noise(5)
    values[:, -1] = 0
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        path = write_mosaic(tmp_path / "a.tif", values, NAMES, mask=FLOWN, nodata=0)
    assert (tmp_path / "a.tif.msk").exists()
    assert read_all(path).valid.sum() == FLOWN.sum() - 60


def test_shadow_in_some_bands_is_not_nodata(tmp_path):
    values = noise(5)
    values[:3, :5] = 0
    imagery = open_imagery(write_mosaic(tmp_path / "a.tif", values, NAMES, nodata=0))
    assert imagery.read(Window(0, 0, 40, 60), ["red", "green"]).valid.all()


@pytest.mark.parametrize("fill", [0, 255])
def test_an_unmasked_surround_is_outside_but_black_shadow_is_not(tmp_path, fill):
    values = noise(3, 200, 200)
    values[:, 60:120, 10:60] = fill
    assert read_all(write_mosaic(tmp_path / "shadow.tif", values, NAMES[:3])).valid.all()
    values = noise(3, 200, 200)
    values[:, :50] = fill
    assert read_all(write_mosaic(tmp_path / "surround.tif", values, NAMES[:3])).valid.sum() == 150 * 200


def test_scale_and_offset_tags_are_applied(tmp_path):
    path = write_mosaic(tmp_path / "a.tif", noise(2, dtype="int16"), ["red", "nir"])
    with rasterio.open(path, "r+") as file:
        file.scales, file.offsets = (0.001, 0.002), (0, 0.1)
    np.testing.assert_allclose(read_all(path).values[1], noise(2)[1] * 0.002 + 0.1, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "added", "subtracted"),
    [("new.tif", 1000, 1000), ("harmonised.tif", 0, 0), ("S2A_MSIL2A_20200101_N0213_R008.tif", 1000, 0)],
)
def test_the_sentinel_offset_is_taken_off_exactly_once(tmp_path, name, added, subtracted):
    counts = noise(4, dtype="uint16") * 10 + added
    pixels = read_all(write_mosaic(tmp_path / name, counts * FLOWN), sensor="sentinel2")
    np.testing.assert_array_equal(pixels.valid, FLOWN)
    np.testing.assert_allclose(pixels.values, (counts - subtracted) / 10_000 * FLOWN, atol=1e-6)


@pytest.mark.parametrize(
    ("gains", "expected"),
    [((0.001, 0.003), "reflectance"), ((2, 30), "raw counts"), ((1, 25), None), ((1, 0.003), None)],
)
def test_radiometry(tmp_path, gains, expected):
    values = noise(2, dtype="float32") * np.float32(gains)[:, None, None]
    imagery = open_imagery(write_mosaic(tmp_path / "a.tif", values, ["red", "nir"]))
    assert choose_indices(imagery).sources.get("ndvi") == expected


def test_reflectance_is_recognised_in_a_nearly_empty_mosaic(tmp_path):
    values = np.full((2, 3200, 3200), np.nan, "float32")
    values[:, :30, :30] = noise(2, 30, 30) / 400
    path = write_mosaic(tmp_path / "a.tif", values, ["red", "nir"], nodata=np.nan, tiled=True, sparse_ok=True)
    assert choose_indices(open_imagery(path)).sources == {"ndvi": "reflectance"}


@pytest.mark.parametrize("shift", [0, 5])
def test_bands_out_of_register_are_measured(tmp_path, shift):
    plants = cv2.GaussianBlur(noise(1, 300, 300, "float32")[0], (0, 0), 3) > 128
    values = np.stack([100 - 60 * plants, np.roll(90 + 120 * plants, shift, axis=1)]).astype("uint8")
    imagery = open_imagery(
        write_mosaic(tmp_path / "a.tif", values + noise(2, 300, 300) // 40, ["red", "nir"])
    )
    assert band_shift_px(imagery) == pytest.approx(shift, abs=0.3)
    assert ("cm) off" in (registration_problem(imagery) or "")) == bool(shift)


def test_a_photo_with_a_world_file_is_placed_but_has_no_unit(tmp_path):
    Image.fromarray(noise(3).transpose(1, 2, 0)).save(tmp_path / "a.png")
    (tmp_path / "a.pgw").write_text("2\n0\n0\n-2\n101\n499\n")
    grid = open_imagery(tmp_path / "a.png").grid
    assert (grid.transform.c, grid.transform.f, grid.gsd_m) == (100, 500, None)


def test_a_world_files_prj_gives_the_unit(tmp_path, capfd):
    Image.fromarray(noise(3).transpose(1, 2, 0)).save(tmp_path / "a.jpg")
    (tmp_path / "a.jgw").write_text("2\n0\n0\n-2\n500001\n5600001\n")
    (tmp_path / "a.prj").write_text("UTM 32")
    with pytest.raises(InputError, match=r"a\.prj: this is not a coordinate system"):
        open_imagery(tmp_path / "a.jpg")
    assert not capfd.readouterr().err
    (tmp_path / "a.prj").write_text(rasterio.CRS.from_epsg(32632).to_wkt(version="WKT1_ESRI"))
    grid = open_imagery(tmp_path / "a.jpg").grid
    assert (grid.gsd_m, grid.crs_name) == (2, "EPSG:32632")
    (tmp_path / "a.shp").touch()
    assert open_imagery(tmp_path / "a.jpg").gsd_m is None


def test_a_faint_rim_does_not_make_alpha_nir(tmp_path):
    values = np.full((4, 1100, 1100), 90, "uint8")
    values[3] = 0
    values[3, ::50] = 7
    values[3, :8, :8] = 255  # Off the lattice.
    path = write_mosaic(tmp_path / "a.tif", values, tags="red green blue alpha")
    assert open_imagery(path).bands == ("red", "green", "blue")


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_photos_come_upright(tmp_path, name):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(noise(3).transpose(1, 2, 0)).save(tmp_path / name, exif=exif)
    assert read_all(tmp_path / name).values.shape == (3, 60, 40)
    (tmp_path / f"{name}.aux.xml").write_text("<PAMDataset/>")  # QGIS has looked at it.
    assert read_all(tmp_path / name).values.shape == (3, 60, 40)


def test_photos_open_without_rasterio(tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "a.png")
    code = (
        "import sys, pathlib; from agriseg.imagery.open import open_imagery;"
        "open_imagery(pathlib.Path(sys.argv[1])); sys.exit('rasterio' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "a.png"]).returncode == 0


def test_a_vrt_is_refused_as_a_tif_and_as_a_sidecar(tmp_path):
    (tmp_path / "a.tif").write_text(VRT)
    with pytest.raises(InputError, match="not a GeoTIFF"):
        open_imagery(tmp_path / "a.tif")
    (tmp_path / "b.tif.msk").write_text(VRT)
    with pytest.raises(InputError, match=r"b\.tif\.msk: .* not a TIFF"):
        open_imagery(write_mosaic(tmp_path / "b.tif", noise(3)))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems hold no such name")
def test_a_name_in_an_old_encoding_is_not_called_damage(tmp_path):
    path = write_mosaic(tmp_path / "a.tif", noise(3)).rename(tmp_path / "s\udcfcd.tif")
    with pytest.raises(InputError, match="Rename it"):
        open_imagery(path)


def header_only(path, width, height, bands=1):
    tags = {256: width, 257: height, 258: 8, 259: 8, 262: 1, 273: 8, 277: bands, 278: height, 279: 1}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    path.write_bytes(b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4))
    return path


@pytest.mark.parametrize(
    ("size", "limit"),
    [
        ((2_000_000, 2_000_000), "250,000 px a side"),
        ((200_000, 200_000), "20 gigapixels"),
        ((2**31 - 1, 2**31 - 1), "250,000 px a side"),
        ((2**32 - 1, 2**32 - 1), "250,000 px a side"),
        ((10, 10, 65535), "limit is 64"),
    ],
)
def test_absurd_headers_are_refused_with_the_limit(tmp_path, size, limit):
    with pytest.raises(InputError, match=limit):
        open_imagery(header_only(tmp_path / "a.tif", *size))


@pytest.mark.parametrize("kept", [0.001, 0.5, 0.98, 0.99, 0.995])
@pytest.mark.parametrize(
    "options", [{}, {"compress": "deflate", "tiled": True}, {"compress": "jpeg", "mask": np.tri(300) > 0}]
)
def test_a_truncated_file_is_an_input_error(tmp_path, kept, options):
    path = write_mosaic(tmp_path / "a.tif", noise(3, 300, 300), photometric="rgb", **options)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(InputError, match="cut short"):
        describe_raster(path)


def test_a_truncated_jpeg_with_a_world_file_is_an_input_error(tmp_path):
    path = tmp_path / "a.jpg"
    Image.fromarray(noise(3, 300, 300).transpose(1, 2, 0)).save(path)
    (tmp_path / "a.jgw").write_text("2\n0\n0\n-2\n101\n499\n")
    path.write_bytes(path.read_bytes()[:20_000])
    with pytest.raises(InputError, match="cut short"):
        describe_raster(path)


def test_describing_lists_problems_and_leaves_gdal_as_it_was(tmp_path):
    cache = rasterio.env.get_gdal_config("GDAL_CACHEMAX")
    found = describe_raster(write_mosaic(tmp_path / "a.tif", noise(5), mask=FLOWN, crs=None))
    assert (found.bands, found.valid_pixels, found.valid_area_ha) == ([None] * 5, FLOWN.sum(), None)
    assert ["--bands" in found.problems[0], "--gsd" in found.problems[1]] == [True, True]
    assert rasterio.env.get_gdal_config("GDAL_CACHEMAX") == cache
