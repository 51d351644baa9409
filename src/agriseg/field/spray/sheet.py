"""The sheet that goes to the operator with a prescription."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from agriseg.field.spray.formats import FORMATS
from agriseg.field.spray.plan import Plan
from agriseg.imagery.units import format_area, format_length
from agriseg.reports.page import image_uri, write_page

_PICTURE_PX = 1200
_LIGHTEST, _DARKEST = np.array([250, 190, 110]), np.array([190, 60, 30])


@dataclass(frozen=True)
class Prescription:
    """What was written, and the figures on its sheet. Areas are those of the written file.

    `saving` is the share of product saved against `blanket_product`: the highest rate over `field_area_ha`,
    which is the boundary (or else the mapped ground) less the excluded zones. `treated_share` is the share of
    that ground which gets spray; `treated_area_ha` also counts where cells overhang the map's edge.
    """

    path: Path
    sheet: Path
    name: str
    format: str
    unit: str
    rates: dict[str, float]
    cell_m: float
    buffer_m: float
    min_patch_m2: float
    field_area_ha: float
    treated_area_ha: float
    treated_share: float
    total_product: float
    blanket_product: float
    product_unit: str
    saving: float
    target_area_ha: float
    target_untreated_ha: float
    unmapped_area_ha: float
    unmapped_rate: float
    notes: list[str]


def write_sheet(path: Path, prescription: Prescription, plan: Plan, main_file: str) -> None:
    shades = np.linspace(_DARKEST, _LIGHTEST, len(plan.rates) - 1)[::-1].astype(np.uint8)
    size_m = plan.cells.cols * plan.cells.width_m, plan.cells.rows * plan.cells.height_m
    write_page(
        path,
        "prescription.html",
        rx=prescription,
        main_file=main_file,
        loading=FORMATS[prescription.format].loading.format(unit=prescription.unit),
        length=format_length,
        area=format_area,
        legend=[
            (f"#{shade.tobytes().hex()}", rate, area_m2)
            for shade, (rate, area_m2) in zip(shades, plan.treated_m2.items(), strict=True)
        ],
        picture=_picture(plan, shades),
        size_m=size_m,
        outline=_outline(plan, max(size_m) / _PICTURE_PX),
        centre=plan.cells.to_degrees(np.array(size_m) / 2),
    )


def _picture(plan: Plan, shades: NDArray[np.uint8]) -> str:
    step = -(-max(plan.cells.shape) // _PICTURE_PX)
    palette = np.zeros((len(plan.rates), 4), np.uint8)
    palette[1:, :3], palette[1:, 3] = shades, 255
    return image_uri(palette[plan.levels[::-step, ::step]])


def _outline(plan: Plan, tolerance_m: float) -> str:
    """The field as an SVG path, with north up."""
    top = plan.cells.rows * plan.cells.height_m
    rings = shapely.get_rings(shapely.get_parts(plan.field.simplify(tolerance_m)))
    return "".join("M" + " ".join(f"{x:.2f},{top - y:.2f}" for x, y in ring.coords) + "Z" for ring in rings)
