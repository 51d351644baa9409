"""The polygon files that GIS and farm software save.

GDAL picks a driver by content, and follows links from GeoJSON, KML and virtual layers to other files
and to servers. So the two text formats are parsed here, and GDAL sees only copies of the two binary ones.
"""

import json
import lzma
import math
import re
import shutil
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

import numpy as np
import shapely

from agriseg.errors import MALFORMED, InputError
from agriseg.imagery.crs import WGS84

MAX_FILE_MB = 500
SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")
SIGNATURES = {".shp": b"\x00\x00\x27\x0a", ".gpkg": b"SQLite format 3\x00"}


@dataclass(frozen=True)
class Layer:
    """Features as the file holds them: any kind of geometry, or None, and each one's attributes."""

    name: str
    crs: str | None
    geometries: list[shapely.Geometry | None]
    attributes: list[dict[str, object]]


def read_layers(path: Path) -> list[Layer]:
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"{path}: polygons are read from {', '.join(READERS)} files. Name one of those.")
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    _require_size(path, path.stat().st_size)
    try:
        with np.errstate(invalid="ignore"):  # Coordinates are checked when they are placed.
            return list(reader(path))
    except (*MALFORMED, zipfile.BadZipFile, zlib.error, lzma.LZMAError, shapely.errors.ShapelyError) as error:
        raise InputError(
            f"{path}: this is not a readable {path.suffix.lower()} file ({error}). Export it again."
        ) from error


def _require_size(path: Path, size: int) -> None:
    if size > MAX_FILE_MB * 1e6:
        raise InputError(f"{path}: it holds over {MAX_FILE_MB} MB. Export only the polygons of this field.")


def _geojson(path: Path) -> Iterator[Layer]:
    document = json.loads(path.read_bytes())
    kind = document.get("type")
    if kind in (None, "Topology"):
        raise ValueError("it is JSON, but not GeoJSON")
    if kind == "FeatureCollection":
        features = document["features"]
    else:
        features = [document if kind == "Feature" else {"geometry": document}]
    named = document["crs"].get("properties", {}) if document.get("crs") else {"name": WGS84}
    yield Layer(
        path.stem,
        named.get("name") or (f"EPSG:{named['code']}" if "code" in named else None),
        [shapely.geometry.shape(each["geometry"]) if each.get("geometry") else None for each in features],
        [
            ({"id": each["id"]} if "id" in each else {}) | dict(each.get("properties") or {})
            for each in features
        ],
    )


def _kml(name: str, content: bytes) -> Layer:
    placemarks = ElementTree.fromstring(content.lstrip()).findall(".//{*}Placemark")
    return Layer(name, WGS84, list(map(_kml_geometry, placemarks)), list(map(_kml_attributes, placemarks)))


def _kml_geometry(placemark: ElementTree.Element) -> shapely.Geometry | None:
    def rings(polygon: ElementTree.Element, side: str) -> list[list[tuple[float, ...]]]:
        texts = (ring.text or "" for ring in polygon.iterfind(f"{{*}}{side}//{{*}}coordinates"))
        return [
            [tuple(map(float, point.split(",")[:2])) for point in re.sub(r" ?, ?", ",", text).split()]
            for text in texts
        ]

    polygons = [
        shapely.Polygon(rings(polygon, "outerBoundaryIs")[0], rings(polygon, "innerBoundaryIs"))
        for polygon in placemark.iterfind(".//{*}Polygon")
    ]
    return shapely.MultiPolygon(polygons) if polygons else None


def _kml_attributes(placemark: ElementTree.Element) -> dict[str, object]:
    pairs = [(tag, placemark.findtext(f"{{*}}{tag}")) for tag in ("name", "description")]
    pairs += [(data.get("name", ""), data.findtext("{*}value")) for data in placemark.iterfind(".//{*}Data")]
    pairs += [(data.get("name", ""), data.text) for data in placemark.iterfind(".//{*}SimpleData")]
    return {name: value for name, value in pairs if value is not None}


def _archive(path: Path) -> Iterator[Layer]:
    with zipfile.ZipFile(path) as archive:
        _require_size(path, sum(member.file_size for member in archive.infolist()))
        files = {PurePosixPath(entry.filename): entry for entry in archive.infolist() if not entry.is_dir()}
        members = [member for member in files if not member.name.startswith(".")]
        layers = [member for member in members if member.suffix.lower() in (".shp", ".kml")]
        if not layers:
            raise InputError(f"{path}: it holds no .shp or .kml. Zip the .shp, .shx, .dbf and .prj together.")
        for layer in layers:
            if layer.suffix.lower() == ".kml":
                yield _kml(layer.stem, archive.read(files[layer]))
                continue
            stem = str(layer.with_suffix("")).casefold()
            parts = {
                member.suffix.lower(): archive.read(files[member])
                for member in members
                if str(member.with_suffix("")).casefold() == stem
            }
            yield _shapefile(path, layer.stem, parts)


def _loose_shapefile(path: Path) -> Iterator[Layer]:
    parts = {
        file.suffix.lower(): file.read_bytes()
        for file in path.parent.iterdir()
        if file.stem.casefold() == path.stem.casefold() and file.suffix.lower() in SHAPEFILE_PARTS
    }
    yield _shapefile(path, path.stem, parts)


def _shapefile(path: Path, name: str, parts: dict[str, bytes]) -> Layer:
    if ".shx" not in parts:
        raise InputError(f"{path}: {name}.shx is missing. Keep the .shp, .shx, .dbf and .prj together.")
    with tempfile.TemporaryDirectory() as scratch:
        for suffix in parts.keys() & SHAPEFILE_PARTS:
            Path(scratch, f"layer{suffix}").write_bytes(parts[suffix])
        (layer,) = _gdal_layers(Path(scratch, "layer.shp"))
    return Layer(name, layer.crs, layer.geometries, layer.attributes)


def _geopackage(path: Path) -> list[Layer]:
    with tempfile.TemporaryDirectory() as scratch:
        # Edits that an open QGIS has saved are still in the write-ahead log.
        for ending in ("", "-wal"):
            if (file := path.with_name(path.name + ending)).exists():
                shutil.copyfile(file, Path(scratch, f"layers.gpkg{ending}"))
        return list(_gdal_layers(Path(scratch, "layers.gpkg")))


def _gdal_layers(copy: Path) -> Iterator[Layer]:
    import pyogrio

    with copy.open("rb") as file:
        if not file.read(16).startswith(SIGNATURES[copy.suffix]):
            raise ValueError("its content is of another format")
    for name, geometry_type in pyogrio.list_layers(copy):
        if geometry_type is None:
            continue
        with warnings.catch_warnings(action="ignore"):  # About ring order and measures, which do not matter.
            meta, ids, wkb, columns = pyogrio.raw.read(
                copy, layer=name, force_2d=True, return_fids=True, datetime_as_string=True
            )
            key = pyogrio.read_info(copy, layer=name)["fid_column"]
        values = {
            field: _plain(column.tolist(), kind)
            for field, column, kind in zip(meta["fields"], columns, meta["dtypes"], strict=True)
        }
        if key not in ("", "fid"):  # The table's key is no field to GDAL, but it may be the plot's number.
            values[key] = ids.tolist()
        yield Layer(
            name,
            meta["crs"],
            shapely.from_wkb(wkb, on_invalid="fix").tolist(),
            [{field: column[row] for field, column in values.items()} for row in range(len(wkb))],
        )


def _plain(column: list[Any], kind: str) -> list[object]:
    """pyogrio turns a column of whole numbers that has gaps into floats with NaN."""
    column = [None if isinstance(value, float) and math.isnan(value) else value for value in column]
    return [int(value) if value is not None and kind.startswith("int") else value for value in column]


READERS: dict[str, Callable[[Path], Iterator[Layer] | list[Layer]]] = {
    ".geojson": _geojson,
    ".json": _geojson,
    ".gpkg": _geopackage,
    ".kml": lambda path: [_kml(path.stem, path.read_bytes())],
    ".kmz": _archive,
    ".shp": _loose_shapefile,
    ".zip": _archive,
}
