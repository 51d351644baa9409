"""GeoTIFFs on a server, read in ranges by GDAL. Its messages hold the whole address, so none is passed on."""

import ctypes
import re
from collections.abc import Iterator
from contextlib import contextmanager

import rasterio
import rasterio._base
from rasterio._err import CPLE_BaseError
from rasterio.errors import CRSError, RasterioError

from agriseg.errors import InputError
from agriseg.imagery.url import Url

_SETTINGS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",  # No sidecars: one could point anywhere.
    "CPL_VSIL_CURL_NON_CACHED": "/vsicurl/:/vsis3/",  # A worker outlives the file's next change.
    "GDAL_HTTP_CONNECTTIMEOUT": 10,
    "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
    "GDAL_HTTP_LOW_SPEED_TIME": 20,
    "GDAL_HTTP_MAX_RETRY": 2,
    "GDAL_HTTP_RETRY_DELAY": 1,
}


@contextmanager
def fetching(url: Url) -> Iterator[None]:
    """The settings under which `url` is opened and read, and a message if that fails."""
    try:
        with rasterio.Env(**_SETTINGS):
            yield
    except (RasterioError, CPLE_BaseError, CRSError, UnicodeError) as error:
        status = re.search(r"HTTP response code: ([45]\d\d)", str(error))
        cause = f"the server answers {status[1]}" if status else "no whole GeoTIFF can be read there"
        access = "your AWS keys, region and endpoint" if url.is_s3 else "that the link has not expired"
        raise InputError(
            f"{url}: {cause}. Check the address, {access}, and that the server gives out ranges of a COG."
        ) from None


def remote_version(url: Url) -> list[str] | None:
    """The headers that change with a file; None if there are none, or they cannot be had."""
    # rasterio does not wrap this call. Its library is reached through it, except on Windows.
    gdal = ctypes.CDLL(rasterio._base.__file__)
    if not hasattr(gdal, "VSIGetFileMetadata"):
        return None
    gdal.VSIGetFileMetadata.restype, gdal.CSLFetchNameValue.restype = ctypes.c_void_p, ctypes.c_char_p
    with fetching(url):
        headers = ctypes.c_void_p(gdal.VSIGetFileMetadata(url.gdal_name.encode(), b"HEADERS", None))
    values = [gdal.CSLFetchNameValue(headers, name) for name in (b"ETag", b"Last-Modified")]
    gdal.CSLDestroy(headers)
    return [value.hex() for value in values if value] or None
