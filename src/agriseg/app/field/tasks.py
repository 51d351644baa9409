"""The field page's calls for the worker."""

import io
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import shapely
from affine import Affine
from PIL import Image
from rasterio import warp
from rasterio.features import rasterize

import agriseg
from agriseg.app.field.project import STAMP_FILE, Spray
from agriseg.field.spray.plan import Plan
from agriseg.field.spray.sheet import Prescription
from agriseg.imagery.crs import WGS84, reproject
from agriseg.imagery.ground import Grid
from agriseg.jobs.batch import Progress
from agriseg.jobs.outputs import remove_unfinished, whole
from agriseg.reports.page import data_uri

SPRAY_COLOUR = (0, 120, 255)
_PICTURE_PX = 2400


def map_mosaic(mosaic: Path, folder: Path, stamp: str, *, progress: Progress, **options: Any) -> None:
    """`map_field` into the app's own `folder`, whose old map stays until the new one is whole."""
    remove_unfinished(folder)
    with whole(folder, outdated=[entry.name for entry in folder.glob("*")]) as draft:
        (result,) = agriseg.map_field(mosaic, draft.with_name("new"), progress=progress, **options).results
        result.folder.rename(draft)
        (draft / STAMP_FILE).write_text(stamp, "utf-8")


def write_demo(mosaic: Path) -> Path:
    from agriseg.simulation.field_demo import write_demo_field

    with whole(mosaic.parent) as draft:
        field = write_demo_field(draft)
        field.mosaic.rename(draft / mosaic.name)
        field.truth.unlink()
    return mosaic


@dataclass(frozen=True)
class SprayPreview:
    """Figures, picture and files come from one run, so what is downloaded is what was shown."""

    prescription: Prescription
    picture: str
    archive: bytes


def preview_spray(map_folder: Path, name: str, spray: Spray, grid: Grid) -> SprayPreview:
    plans: list[Plan] = []
    with tempfile.TemporaryDirectory() as scratch:
        prescription = agriseg.prescribe(
            map_folder,
            output := Path(scratch, "files"),
            rate=dict.fromkeys(spray.classes, spray.rate),
            name=name,
            on_plan=plans.append,
            **spray.model_dump(exclude={"classes", "rate"}),
        )
        archive = Path(shutil.make_archive(str(output), "zip", output)).read_bytes()
    return SprayPreview(prescription, _treated_picture(plans[0], grid), archive)


def _treated_picture(plan: Plan, grid: Grid) -> str:
    """The treated ground, tinted and edged, as a picture that spans the mosaic."""
    scale = min(1, _PICTURE_PX / max(grid.height, grid.width))
    height, width = (max(1, round(side * scale)) for side in (grid.height, grid.width))
    transform = grid.transform @ Affine.scale(grid.width / width, grid.height / height)
    treated = np.zeros((height, width), np.uint8)
    cells = plan.cells
    in_degrees = Affine(cells.width_deg, 0, cells.west, 0, cells.height_deg, cells.south)
    warp.reproject(plan.levels, treated, in_degrees, src_crs=WGS84, dst_transform=transform, dst_crs=grid.crs)
    field = shapely.transform(plan.field, lambda points: reproject(cells.to_degrees(points), WGS84, grid.crs))
    treated = rasterize([field], treated.shape, transform=transform, dtype="uint8") & (treated > 0)
    inner = np.asarray(cv2.erode(treated, np.ones((5, 5), np.uint8)), np.uint8)
    # With a palette, it is encoded several times faster than as RGBA.
    picture, encoded = Image.fromarray(treated + inner), io.BytesIO()
    picture.putpalette([*SPRAY_COLOUR, 0, *SPRAY_COLOUR, 255, *SPRAY_COLOUR, 80], "RGBA")
    picture.save(encoded, "png", compress_level=1)
    return data_uri(encoded.getvalue(), "image/png")
