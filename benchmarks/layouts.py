"""One generated field, saved in the ways that cameras and stitching software save mosaics."""

from dataclasses import dataclass, field

import cv2
import numpy as np
import rasterio
from rasterio.enums import ColorInterp

RGB = ("red", "green", "blue")
FIVE = ("blue", "green", "red", "rededge", "nir")
TILED = {"tiled": True, "compress": "zstd", "zstd_level": 1}
WHITE = {"uint8": 255, "uint16": 32768, "float32": 1.0}


@dataclass(frozen=True)
class Layout:
    """`outside` says how the file marks what the flight missed: "alpha", "mask" or a nodata value."""

    bands: tuple[str, ...] = FIVE
    dtype: str = "uint16"
    outside: str | int = 0
    options: dict = field(default_factory=lambda: TILED)
    pixel_m: float = 0.01
    driver: str = "GTiff"


LAYOUTS = {
    "5 bands, 16-bit, Zstandard": Layout(),
    "RGB, JPEG tiles, mask": Layout(
        RGB, "uint8", "mask", {"tiled": True, "compress": "jpeg", "photometric": "ycbcr"}
    ),
    "RGBA, Deflate": Layout(RGB, "uint8", "alpha", {"tiled": True, "compress": "deflate", "predictor": 2}),
    "RGBA, WebP": Layout(RGB, "uint8", "alpha", {"tiled": True, "compress": "webp"}),
    "RGBA, PNG": Layout(RGB, "uint8", "alpha", {"zlevel": 1}, driver="PNG"),
    "RGB, JPEG 2000": Layout(RGB, "uint8", 0, {}, driver="JP2OpenJPEG"),
    "5 bands, 16-bit, LZW strips": Layout(outside="alpha", options={"compress": "lzw"}),
    "5 bands, 16-bit, uncompressed strips": Layout(options={}),
    "10 bands, float, Deflate by band": Layout(
        (*FIVE, *(f"other{number}" for number in range(5))),
        "float32",
        -10000,
        {"tiled": True, "compress": "deflate", "zlevel": 1, "interleave": "band"},
    ),
    "5 bands at 0.4 cm": Layout(pixel_m=0.004),
    "5 bands at 3 cm": Layout(pixel_m=0.03),
}


def write_layout(source, path, layout, height, width, corner=(0, 0)):
    """The field in `source`, brought to the layout's resolution and repeated, from the pixel at `corner`."""
    with rasterio.open(source) as file:
        planes = dict(zip(file.descriptions, file.read(), strict=True))
        crs, transform = file.crs, file.transform @ rasterio.Affine.scale(layout.pixel_m / file.res[0])
        zoom = file.res[0] / layout.pixel_m

    def repeated(plane):
        plane = cv2.resize(plane, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        rows, cols = np.arange(height) + corner[0], np.arange(width) + corner[1]
        return plane.take(rows, 0, mode="wrap").take(cols, 1, mode="wrap")

    valid = repeated((planes["red"] > 0).astype(np.float32)) > 0.999
    gain = 0.4 * WHITE[layout.dtype] / np.median(planes["nir" if "nir" in layout.bands else "green"])
    values = np.stack([repeated(planes.get(band, planes["rededge"])) for band in layout.bands])
    values = (values * np.float32(gain)).clip(max=WHITE[layout.dtype]).astype(layout.dtype)
    nodata = layout.outside if isinstance(layout.outside, int) else None
    values[:, ~valid] = nodata or 0
    count = len(values) + (layout.outside == "alpha")
    shape = width, height, count, crs, transform, layout.dtype, nodata
    with rasterio.open(path, "w", layout.driver, *shape, **layout.options) as file:
        for number, band in enumerate(layout.bands, start=1):
            file.set_band_description(number, band)
        if layout.outside == "alpha":
            file.colorinterp = [*file.colorinterp[:-1], ColorInterp.alpha]
            values = np.concatenate(
                [values, [valid * np.iinfo(layout.dtype).max]], dtype=layout.dtype, casting="unsafe"
            )
        file.write(values)
        if layout.outside == "mask":
            file.write_mask(valid)
