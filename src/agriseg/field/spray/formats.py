"""The files that sprayers read, each in the folders where its terminals look."""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np
import rasterio
import shapely
from affine import Affine
from numpy.typing import NDArray

from agriseg.errors import InputError
from agriseg.field.spray.cells import DECIMALS, Polygons
from agriseg.field.spray.order import UNITS
from agriseg.field.spray.plan import Plan
from agriseg.imagery.crs import WGS84
from agriseg.imagery.gdal import gdal_window
from agriseg.imagery.pixels import tile


def write_shapefile(folder: Path, name: str, plan: Plan, unit: str) -> Path:
    assert plan.patches is not None
    polygons, rates = plan.patches
    columns = {"RATE": rates, "UNIT": np.full(len(rates), unit, object)}
    return _write_polygons(folder / f"{name}.shp", plan, polygons, columns)


def write_geotiff(folder: Path, name: str, plan: Plan, unit: str) -> Path:
    outlines = _outlines(plan)
    names = {"NAME": np.full(len(outlines), name, object)}
    _write_polygons(folder / "Shapefile" / f"{name}.shp", plan, outlines, names)
    path, cells, rates = folder / "Rx" / f"{name}.tif", plan.cells, np.array(plan.rates, np.float32)
    path.parent.mkdir()
    north = cells.south + cells.rows * cells.height_deg
    transform = Affine(cells.width_deg, 0, cells.west, 0, -cells.height_deg, north)
    # No nodata value: a drone might read a sentinel as a rate, or 0 as "no instruction".
    with rasterio.open(
        path, "w", "GTiff", cells.cols, cells.rows, 1, WGS84, transform, "float32", compress="lzw"
    ) as dataset:
        for window in tile(cells.rows, cells.cols, max(cells.cols, 256)):
            dataset.write(rates[plan.levels[::-1][window.slices]], 1, window=gdal_window(window))
        dataset.descriptions, dataset.units = ("rate",), (unit,)
    # GDAL's own world file keeps ten decimals, and so would move a pixel's centre.
    world = (cells.width_deg, 0, 0, -cells.height_deg, *transform @ (0.5, 0.5))
    path.with_suffix(".tfw").write_text("".join(f"{number:.12f}\n" for number in world), "ascii")
    return path


def _outlines(plan: Plan) -> Polygons:
    parts = shapely.get_parts(plan.field)
    return np.asarray(parts[shapely.area(parts) > 0])


def _write_polygons(
    path: Path, plan: Plan, polygons: Polygons, columns: dict[str, NDArray[np.generic]]
) -> Path:
    import pyogrio

    path.parent.mkdir(parents=True, exist_ok=True)
    in_degrees = shapely.transform(polygons, plan.cells.to_degrees)
    pyogrio.raw.write(
        path,
        shapely.to_wkb(in_degrees),
        list(columns.values()),
        list(columns),
        driver="ESRI Shapefile",
        geometry_type="Polygon",
        crs=WGS84,
    )
    return path


def write_isoxml(folder: Path, name: str, plan: Plan, unit: str) -> Path:
    """ISO 11783-10 version 3 with a grid of type 2: one little-endian int32 per cell, southern row first."""
    counts = np.round(np.array(plan.rates) * UNITS[unit].counts).astype("<i4")
    if not np.allclose(counts / UNITS[unit].counts, plan.rates, rtol=0.01, atol=0):
        raise InputError(
            f"ISOXML counts in steps of {1 / UNITS[unit].counts:.2g} {unit}, too coarse for this rate. "
            "Pass the rate of the whole tank mix."
        )
    folder.mkdir()
    with (folder / "GRD00001.bin").open("wb") as file:
        file.writelines(counts[row].tobytes() for row in plan.levels)
    root = Element(
        "ISO11783_TaskData",
        VersionMajor="3",
        VersionMinor="3",
        ManagementSoftwareManufacturer="agriseg",
        ManagementSoftwareVersion=version("agriseg"),
        DataTransferOrigin="1",
    )
    SubElement(root, "CTR", A="CTR1", B="agriseg")
    SubElement(root, "FRM", A="FRM1", B="agriseg", I="CTR1")
    root.append(_partfield(name, plan))
    SubElement(root, "PDT", A="PDT1", B="Product")
    root.append(_task(name, plan, unit))
    SubElement(root, "VPN", A="VPN1", B="0", C=f"{1 / UNITS[unit].counts:.9f}", D="2", E=unit)
    indent(root)
    ElementTree(root).write(folder / "TASKDATA.XML", "UTF-8", xml_declaration=True)
    return folder / "TASKDATA.XML"


def _partfield(name: str, plan: Plan) -> Element:
    field = Element("PFD", A="PFD1", C=name, D=str(round(plan.field_m2)), E="CTR1", F="FRM1")
    for outline in _outlines(plan) if plan.has_boundary else ():
        polygon = SubElement(field, "PLN", A="1")
        for number, ring in enumerate(shapely.get_rings(outline)):
            line = SubElement(polygon, "LSG", A="2" if number else "1")
            for east, north in plan.cells.to_degrees(shapely.get_coordinates(ring)):
                SubElement(line, "PNT", A="2", C=_degrees(north), D=_degrees(east))
    return field


def _task(name: str, plan: Plan, unit: str) -> Element:
    cells = plan.cells
    task = Element("TSK", A="TSK1", B=name, C="CTR1", D="FRM1", E="PFD1", G="1", H="1", I="2", J="3")
    # Zone 0 only says what the grid's numbers mean. In the others, the nozzles are shut.
    for code, zone in enumerate(("Grid", "Default", "Position lost", "Out of field")):
        treatment = SubElement(task, "TZN", A=str(code), B=zone)
        SubElement(treatment, "PDV", A=UNITS[unit].ddi, B="0", C="PDT1", E="VPN1")
    corner = {"A": _degrees(cells.south), "B": _degrees(cells.west)}
    size = {"C": _degrees(cells.height_deg), "D": _degrees(cells.width_deg)}
    extent = {"E": str(cells.cols), "F": str(cells.rows)}
    SubElement(task, "GRD", corner | size | extent, G="GRD00001", H=str(4 * plan.levels.size), I="2", J="0")
    return task


def _degrees(value: float) -> str:
    return f"{value:.{DECIMALS}f}"


class Format(NamedTuple):
    """`write` fills `folder` and returns the main file. `loading` tells the operator what to set."""

    folder: str
    write: Callable[[Path, str, Plan, str], Path]
    whole_cells: bool
    loading: str


FORMATS = {
    "shp": Format(
        "Rx",
        write_shapefile,
        whole_cells=False,
        loading="Choose the column RATE and the unit {unit}. Set the rate outside the prescription to 0.",
    ),
    "isoxml": Format(
        "TASKDATA",
        write_isoxml,
        whole_cells=True,
        loading="The task carries its unit. The rate is 0 outside the field and when the position is lost.",
    ),
    "geotiff": Format(
        "DJI",
        write_geotiff,
        whole_cells=True,
        loading="Choose the unit {unit} on import: the raster holds bare numbers, and 0 means no spray.",
    ),
}
