"""Opening files with GDAL safely: known drivers only, within stated limits, and no lasting settings."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.crs import CRS
from rasterio.enums import MaskFlags
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window as GdalWindow

from agriseg.errors import InputError
from agriseg.imagery.ground import Grid, pixel_grid
from agriseg.imagery.pixels import Window
from agriseg.imagery.remote import fetching
from agriseg.imagery.tiff import is_cut_short
from agriseg.imagery.url import Location, Url

MAX_SIDE_PX = 250_000
MAX_PIXELS = 20 * 10**9
MAX_BANDS = 64
MAX_BLOCK_BYTES = 512 * 2**20

# GDAL picks a driver by content, and some formats (VRT) point at other files or at servers.
_DRIVERS = {
    b"II*\0": "GTiff",
    b"MM\0*": "GTiff",
    b"II+\0": "GTiff",
    b"MM\0+": "GTiff",
    b"\xff\xd8\xff": "JPEG",
    b"\x89PNG": "PNG",
    b"\0\0\0\x0cjP": "JP2OpenJPEG",
}
_SIDECARS = (".msk", ".MSK", ".ovr", ".OVR")


def open_dataset(path: Location) -> Any:
    """Open a GeoTIFF, JPEG 2000, JPEG or PNG for reading, and check its header."""
    dataset = _open_url(path) if isinstance(path, Url) else _open_file(path)
    with reading(path):
        problem = _header_problem(dataset) or (isinstance(path, Url) and _sidecar_problem(dataset))
    if problem:
        dataset.close()
        raise InputError(f"{path}: {problem}")
    return dataset


def _open_url(url: Url) -> Any:
    with fetching(url), quietly_unreferenced():
        return rasterio.open(url.gdal_name, driver="GTiff")


def _sidecar_problem(dataset: Any) -> str | None:
    """Nothing beside a URL is read, so the file must be known to hold its own place and mask."""
    is_cog = dataset.get_tag_item("LAYOUT", "IMAGE_STRUCTURE") == "COG"
    is_masked = MaskFlags.all_valid not in dataset.mask_flag_enums[0]
    if dataset.crs and not dataset.transform.is_identity and (is_cog or is_masked):
        return None
    return "it is not a georeferenced COG. Convert it (gdal_translate -of COG), or download it."


def _open_file(path: Path) -> Any:
    driver = _driver(path)
    if driver is None:
        raise InputError(f"{path}: this is not a GeoTIFF, JPEG 2000, JPEG or PNG. Export it as a GeoTIFF.")
    for sidecar in (path.with_name(path.name + ending) for ending in _SIDECARS):
        if sidecar.exists() and _driver(sidecar) != "GTiff":
            raise InputError(f"{sidecar}: this mask or overview is not a TIFF. Export it again or delete it.")
    try:
        with quietly_unreferenced():
            return rasterio.open(path.absolute(), driver=driver)
    except UnicodeEncodeError as error:
        raise InputError(f"{path}: its path has letters in an old encoding. Rename it.") from error
    except (RasterioError, CRSError, UnicodeError) as error:
        raise InputError(
            f"{path}: its header is damaged, cut short, or claims more than the limit of {MAX_SIDE_PX:,} px "
            f"a side and {MAX_BANDS} bands. Copy or export it again."
        ) from error


def _driver(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            start = file.read(8)
    except OSError as error:
        raise InputError(f"{path}: cannot open this file ({error.strerror}). Check the path.") from error
    driver = next((driver for magic, driver in _DRIVERS.items() if start.startswith(magic)), None)
    if driver == "GTiff" and is_cut_short(path):
        raise _damaged(path)
    return driver


def _damaged(path: Path) -> InputError:
    return InputError(f"{path}: the file is damaged or cut short. Copy or export it again.")


def _header_problem(dataset: Any) -> str | None:
    height, width = dataset.shape
    if max(height, width) > MAX_SIDE_PX or height * width > MAX_PIXELS:
        return (
            f"it claims {width:,} x {height:,} px; the limit is {MAX_SIDE_PX:,} px a side and "
            f"{MAX_PIXELS // 10**9} gigapixels. Export the mosaic in parts."
        )
    if not 1 <= dataset.count <= MAX_BANDS:
        return f"it claims {dataset.count:,} bands; the limit is {MAX_BANDS}. Export only the bands you need."
    if "complex" in dataset.dtypes[0]:
        return "its values are complex numbers. Export integer or floating-point bands."
    block_height, block_width = dataset.block_shapes[0]
    if block_height * block_width * pixel_bytes(dataset) > MAX_BLOCK_BYTES:
        return (
            f"it is stored in blocks of {block_width:,} x {block_height:,} px; the limit is "
            f"{MAX_BLOCK_BYTES // 2**20} MB a block. Export it as a tiled GeoTIFF."
        )
    if dataset.get_tag_item("OVERVIEW_FILE", "OVERVIEWS"):
        return "it points at another file for its overviews. Export it as a self-contained GeoTIFF."
    return None


def pixel_bytes(dataset: Any) -> int:
    return sum(np.dtype(dtype).itemsize for dtype in dataset.dtypes)


def dataset_grid(dataset: Any, gsd_m: float | None = None) -> Grid:
    """A dataset's grid. Without a transform a CRS says nothing, and the identity is not 1 m pixels."""
    if dataset.transform.is_identity or not np.isfinite(dataset.transform[:6]).all():
        return pixel_grid(dataset.height, dataset.width, gsd_m)
    return Grid(dataset.height, dataset.width, dataset.transform, dataset.crs or _prj_crs(dataset), gsd_m)


def _prj_crs(dataset: Any) -> Any:
    """Stitching software writes a .prj beside a world file, and GDAL does not read it."""
    prj = Path(dataset.name).with_suffix(".prj")
    if not prj.is_file() or prj.with_suffix(".shp").exists():  # A shapefile's is not the raster's.
        return None
    try:
        with rasterio.Env():  # Keeps GDAL's complaints off the terminal.
            return CRS.from_wkt(prj.read_text("utf-8-sig", "replace"))
    except CRSError as error:
        raise InputError(f"{prj}: this is not a coordinate system. Export it again or delete it.") from error


def gdal_window(window: Window) -> Any:
    return GdalWindow(window.col, window.row, window.width, window.height)


@contextmanager
def reading(path: Location) -> Iterator[None]:
    """Turn GDAL's failure to decode `path` into a message."""
    if isinstance(path, Url):
        with fetching(path):
            yield
        return
    try:
        yield
    except RasterioError as error:
        raise _damaged(path) from error


@contextmanager
def quietly_unreferenced() -> Iterator[None]:
    """Images without a georeference are expected here."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        warnings.filterwarnings("ignore", "'crs' was not provided")  # pyogrio's
        yield


@contextmanager
def block_cache(size_bytes: int) -> Iterator[None]:
    """Bound GDAL's cache for the length of a pass. Left alone, it grows to 5% of the machine's memory."""
    with rasterio.Env(GDAL_CACHEMAX=size_bytes):
        yield
