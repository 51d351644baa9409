"""Coordinate systems, on the PROJ that comes with rasterio."""

import json
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio import Env
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.warp import transform

WGS84 = "EPSG:4326"
_CODE = re.compile(r"(?:urn:[\w:-]+:|https?://[\w./]+/)?(EPSG|ESRI|OGC|IGNF)[:/](?:[\d.]*[:/])?(\w+)", re.I)


def parse_crs(text: str) -> Any:
    """Read a code in any spelling, WKT or a PROJ string, or raise ValueError.

    GDAL's own reader would take any other text for the name of a file or a server, and open it.
    """
    with Env():  # Keeps GDAL's complaints off the terminal.
        if code := _CODE.fullmatch(text.strip().removeprefix("+init=")):
            return CRS.from_authority(code[1].upper(), code[2])
        if re.fullmatch(r"WGS ?84|CRS:?84", text, re.I):
            return parse_crs(WGS84)
        return CRS.from_proj4(text) if text.startswith("+proj=") else CRS.from_wkt(text)


def reproject(points: NDArray[np.float64], source: Any, target: Any) -> NDArray[np.float64]:
    """Convert points (N, 2), east first. They come back not finite if they have no place in `target`."""
    try:
        return np.column_stack(transform(source, target, *points.T))
    except CPLE_BaseError:
        return np.full(points.shape, np.nan)


def geographic_base(crs: Any) -> Any:
    """The longitudes and latitudes that a CRS is built on, on its own datum."""
    inner = crs.to_dict(projjson=True)
    while nested := inner.get("source_crs") or inner.get("base_crs") or inner.get("components", [None])[0]:
        inner = nested
    return CRS.from_user_input(json.dumps({"type": "GeographicCRS"} | inner))


def earth_radius_m(crs: Any) -> float:
    """At the equator, as the CRS's datum has it."""
    return float(re.findall(r'(?:SPHEROID|ELLIPSOID)\["[^"]*",([\d.]+)', crs.to_wkt())[0])
