"""The map's rasters: written a block at a time, and finished as Cloud Optimized GeoTIFFs."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from numpy.typing import NDArray
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from agriseg.errors import InputError
from agriseg.field.indices import Indices
from agriseg.imagery.gdal import gdal_window, quietly_unreferenced
from agriseg.imagery.ground import Grid
from agriseg.imagery.pixels import NODATA
from agriseg.models.card import Card
from agriseg.models.windows import Block
from agriseg.reports.palette import class_colours

CLASSES_FILE = "classes.tif"
_TILE_PX = 512


class RasterOutput:
    """One band on the input's grid, taken from each block by `pick`. Nodata is 255, or NaN for floats."""

    def __init__(
        self,
        path: Path,
        grid: Grid,
        description: str,
        pick: Callable[[Block], NDArray[Any]],
        dtype: str = "uint8",
    ) -> None:
        self.path, self._pick = path, pick
        # A COG cannot be written piecemeal, so the blocks first go to a plain tiled file.
        self._tiles_path = path.with_suffix(".unfinished")
        with self._writing(), quietly_unreferenced():
            self.dataset = rasterio.open(
                self._tiles_path,
                "w",
                driver="GTiff",
                height=grid.height,
                width=grid.width,
                count=1,
                dtype=dtype,
                crs=grid.crs,
                transform=None if grid.transform.is_identity else grid.transform,
                nodata=NODATA if dtype == "uint8" else np.nan,
                tiled=True,
                blockxsize=_TILE_PX,
                blockysize=_TILE_PX,
                compress="zstd",
                zstd_level=1,
                sparse_ok=True,
                bigtiff="yes",
            )
        self.dataset.set_band_description(1, description)

    def add(self, block: Block) -> None:
        if block.classes.min() != NODATA:
            with self._writing():
                self.dataset.write(self._pick(block)[None], window=gdal_window(block.window))

    def finish(self) -> None:
        # GDAL drafts the overviews in a file of its own, by default with a slow compression.
        with self._writing(), rasterio.Env(COG_TMP_COMPRESSION="PACKBITS"):
            self.dataset.close()
            # Nearest-neighbour overviews keep each class's share; the mode would erase small weeds.
            rasterio.shutil.copy(
                self._tiles_path,
                self.path,
                driver="COG",
                compress="deflate",
                level=2,
                blocksize=_TILE_PX,
                resampling="nearest",
                bigtiff="if_safer",
            )
        self._tiles_path.unlink()

    def close(self) -> None:
        self.dataset.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except UnicodeEncodeError as error:
            raise InputError(
                f"{str(self.path)!a}: GDAL needs names in UTF-8. Rename the input or -o."
            ) from error
        except (RasterioError, CPLE_BaseError) as error:
            raise InputError(
                f"{self.path.name} cannot be written ({error}). Free some disk space, or choose another -o."
            ) from error


def class_raster(folder: Path, grid: Grid, card: Card) -> RasterOutput:
    """The class ids, with their colours, and tags that let the file be understood on its own."""
    output = RasterOutput(folder / CLASSES_FILE, grid, "class", lambda block: block.classes)
    output.dataset.write_colormap(1, dict(enumerate(class_colours(card.classes))))
    output.dataset.update_tags(classes=json.dumps(card.classes), background=json.dumps(card.background))
    return output


def confidence_raster(folder: Path, grid: Grid) -> RasterOutput:
    return RasterOutput(
        folder / "confidence.tif", grid, "confidence, percent", lambda block: block.confidence
    )


def gate_raster(folder: Path, grid: Grid) -> RasterOutput:
    return RasterOutput(
        folder / "nir_reliance.tif",
        grid,
        "reliance on NIR, percent",
        lambda block: np.asarray(block.nir_reliance),
    )


def index_raster(folder: Path, grid: Grid, name: str, source: str) -> RasterOutput:
    """One vegetation index, whose `source` is reflectance or raw counts."""
    index = Indices({name: source})

    def pick(block: Block) -> NDArray[np.float32]:
        return index.compute(block.bands, block.classes != NODATA)[name]

    return RasterOutput(folder / f"{name}.tif", grid, f"{name.upper()} from {source}", pick, "float32")
