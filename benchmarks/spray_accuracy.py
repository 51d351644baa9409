"""Score the written spray file against true weeds, as the mosaic gets coarser.

Example: python benchmarks/spray_accuracy.py weeds mosaic.tif truth.tif

The truth is a class raster on the mosaic's grid, with 255 where it is unlabelled. Both are held in memory.
"""

import argparse
import tempfile
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.features import rasterize
from rasterio.transform import Affine

from agriseg import InputError, load_model, map_field, prescribe
from agriseg.field.prescribe import DEFAULT_BUFFER_M
from agriseg.imagery.ground import Grid
from agriseg.imagery.open import open_imagery
from agriseg.imagery.pixels import NODATA, Window
from agriseg.imagery.source import Source
from agriseg.imagery.vectors import read_shapes

CELL_M = 0.5


def degrade(mosaic: Source, gsd_m: float, path: Path) -> Path:
    """Write the mosaic as a higher flight would see it: each pixel is the mean of the valid ones under it."""
    assert mosaic.gsd_m is not None, "the mosaic must be georeferenced"
    width, height = (round(side * mosaic.gsd_m / gsd_m) for side in (mosaic.width, mosaic.height))
    if width >= mosaic.width:
        return mosaic.path
    pixels = mosaic.read(Window(0, 0, mosaic.height, mosaic.width), mosaic.bands)

    def average(layer: NDArray[np.generic]) -> NDArray[np.generic]:
        return cv2.resize(layer.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA)

    share = average(pixels.valid)
    values = np.stack([average(band * pixels.valid) / np.maximum(share, 1e-6) for band in pixels.values])
    dtype, crs = pixels.values.dtype, mosaic.grid.crs
    transform = mosaic.grid.transform @ Affine.scale(mosaic.width / width, mosaic.height / height)
    with rasterio.open(
        path, "w", "GTiff", width, height, len(values), crs, transform, dtype, photometric="minisblack"
    ) as file:
        file.write((values if dtype.kind == "f" else values.round()).astype(dtype))
        file.write_mask(share >= 0.5)
        file.descriptions = mosaic.bands
    return path


def sprayed_pixels(map_folder: Path, grid: Grid, buffer_m: float) -> NDArray[np.bool_]:
    """Write a shapefile, and read back which of the truth's pixels have their centre in it."""
    written = prescribe(map_folder, map_folder / "spray", rate=200, cell_m=CELL_M, buffer_m=buffer_m)
    sprayed = np.zeros((grid.height, grid.width), np.uint8)
    if written.treated_area_ha:
        rasterize([shape.geometry for shape in read_shapes(written.path, grid)], out=sprayed)
    return sprayed.view(bool)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("mosaic", type=Path)
    parser.add_argument("truth", type=Path)
    parser.add_argument("--weed-id", type=int, default=2, help="the weeds' value in the truth")
    parser.add_argument("--gsd-cm", type=float, nargs="+", default=[1, 2, 3, 5])
    options = parser.parse_args()

    with rasterio.open(options.truth) as file:
        truth = file.read(1)
    model = load_model(options.model)
    model.card = model.card.model_copy(update={"coarsest_gsd_m": None})  # To see what lies past its limit.
    weeds, field = truth == options.weed_id, truth != NODATA
    print("| Pixel | Buffer | True weed area missed | Field treated |\n|---|---|---|---|")
    with closing(open_imagery(options.mosaic)) as mosaic, tempfile.TemporaryDirectory() as scratch:
        for gsd_cm in options.gsd_cm:
            flown = degrade(mosaic, gsd_cm / 100, Path(scratch, "degraded.tif"))
            try:
                (mapped,) = map_field(flown, Path(scratch, f"{gsd_cm:g}cm"), model=model).results
                for buffer_m in (DEFAULT_BUFFER_M, 0):
                    sprayed = sprayed_pixels(mapped.folder, mosaic.grid, buffer_m)
                    missed, treated = 1 - sprayed[weeds].mean(), sprayed[field].mean()
                    row = f"| {gsd_cm:g} cm | {100 * buffer_m:g} cm | {missed:.2%} | {treated:.1%} |"
                    print(row, flush=True)
            except InputError as error:
                print(f"| {gsd_cm:g} cm | | refused: {error} | |", flush=True)


if __name__ == "__main__":
    main()
