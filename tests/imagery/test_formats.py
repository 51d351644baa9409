"""Awkward rasters from public test suites, against the answers measured with other software."""

import pytest

from agriseg.field.describe import describe_raster

SCENE = "rio-tiler/201404_13SED190110_201404_0x1500m_CL_1_"


@pytest.mark.parametrize(
    ("name", "valid_pixels", "pixel_m2"),
    [
        ("rasterio/RGB.byte.tif", 383_115, 90_023.91),
        ("rasterio/RGBA.uint16.tif", 127_316, 1.9035),
        ("rasterio/all-nodata.tif", 0, 9),
        ("rasterio/alpha.tif", 23_188, 9.51),
        ("rasterio/cogeo.tif", 1024**2, 0.2231),
        ("rasterio/float_nan.tif", 5, None),
        ("rasterio/float_raster_with_nodata.tif", 98, 250_000),
        ("rasterio/rotated.tif", 150, None),
        ("rasterio/world.byte.tif", 2880 * 1200, 142.5e6),
        ("rio-tiler/pix4d_alpha_nodata.tif", 455_325, 0.124411),
        (SCENE + "alpha.tif", 78_812, 0.022472),
        (SCENE + "mask.tif", 86_117, 0.022472),
        (SCENE + "extmask.tif", 86_117, 0.022472),
        (SCENE + "nodata.tif", 86_492, 0.022472),
        ("rio-tiler/cog_rgb.tif", 88_856, 0.022472),
        ("rio-tiler/cog_uint8_rgb_mask.tif", 49_152, 1.2304e6),
        ("rio-tiler/rgb.tif", 46_101, 810_000),
        ("rio-tiler/cog_nodata_nan.tif", 147_316, 40_000),
        ("rio-tiler/cog_scale.tif", 65_530, 183_961),
        ("rio-tiler/cog_gcps_ovr.tif", 1280 * 837, None),
        ("rio-tiler/inverted_lat.tif", 0, 0),
        ("cartopy/Miriam.A2012270.2050.2km.jpg", 750 * 975, None),
        ("pillow/transparent.webp", 200 * 150 - 20_101, None),
    ],
)
def test_valid_pixels_and_area(shared_data, name, valid_pixels, pixel_m2):
    found = describe_raster(shared_data / "formats" / name)
    assert found.valid_pixels == valid_pixels
    expected = None if pixel_m2 is None else pytest.approx(valid_pixels * pixel_m2 / 10_000, rel=1e-3)
    assert found.valid_area_ha == expected


@pytest.mark.parametrize(
    ("name", "bands"),
    [
        ("naip/test/images/tile_22233.tif", ["red", "green", "blue", "nir"]),
        ("rasters/plantcv/rgb.tif", ["red", "green", "blue"]),
        ("rasters/plantcv/615.tif", [None] * 5),
        ("rasters/data-to-science/test_multispectral.tif", [None] * 5),
        ("rasters/denmark/RGB_small.tif", [None] * 3),
    ],
)
def test_misleading_tags(shared_data, name, bands):
    assert describe_raster(shared_data / name).bands == bands
