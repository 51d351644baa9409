"""Small rasters, written the ways that stitching software writes them."""

import numpy as np
import rasterio
from affine import Affine
from rasterio.enums import ColorInterp

from agriseg.imagery.gdal import quietly_unreferenced

UTM = "EPSG:32632"
ONE_CM = Affine(0.01, 0, 500_000, 0, -0.01, 5_600_000)


def write_mosaic(path, values, names=None, tags=None, mask=None, crs=UTM, transform=ONE_CM, **options):
    """`names` are band descriptions, and `tags` colour tags. Without them the file names no band."""
    path.parent.mkdir(parents=True, exist_ok=True)
    count, height, width = values.shape
    options = {"driver": "GTiff", "photometric": "minisblack", "crs": crs, "transform": transform} | options
    with (
        quietly_unreferenced(),
        rasterio.open(
            path, "w", height=height, width=width, count=count, dtype=values.dtype, **options
        ) as file,
    ):
        if tags:
            file.colorinterp = [ColorInterp[tag] for tag in tags.split()]
        file.write(values)
        if names:
            file.descriptions = names
        if mask is not None:
            file.write_mask(mask)
    return path


def noise(count, height=40, width=60, dtype="uint8"):
    return np.random.default_rng(0).integers(20, 230, (count, height, width)).astype(dtype)
