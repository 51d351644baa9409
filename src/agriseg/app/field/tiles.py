"""Tiles of the imagery and of the classes, on the mosaic's own pixels. Nothing is reprojected."""

import io
import json
from functools import lru_cache
from urllib.parse import urlencode

import numpy as np
from nicegui import app
from numpy.typing import NDArray
from PIL import Image
from starlette.responses import PlainTextResponse, Response

from agriseg.app.field.preview import divided
from agriseg.app.field.project import Project
from agriseg.app.field.scene import Scene, open_scene
from agriseg.app.workspace import Workspace
from agriseg.errors import InputError
from agriseg.field.rasters import CLASSES_FILE
from agriseg.imagery.gdal import gdal_window, open_dataset, reading
from agriseg.imagery.pixels import NODATA, Window
from agriseg.reports.palette import class_colours

TILE_PX = 256
CLASSES = "classes"
_COARSEST_LEVEL = 10


def address(project: Project, view: str, version: str) -> str:
    """A template for Leaflet. Browsers keep tiles for as long as `version` stays the same."""
    return "/field/tiles/{z}/{x}/{y}?" + urlencode({"mosaic": project.name, "view": view, "version": version})


def register(workspace: Workspace) -> None:
    @app.get("/field/tiles/{zoom}/{col}/{row}")
    def tile(zoom: int, col: int, row: int, mosaic: str, view: str, version: str = "") -> Response:
        """Zoom 0 is full size, and each one below it halves that."""
        try:
            picture = _picture(Project(workspace, mosaic), version, view, -zoom, row, col)
        except (InputError, OSError) as error:
            return PlainTextResponse(workspace.shorten(error), 400)
        return Response(status_code=204) if picture is None else _encoded(picture, exact=view == CLASSES)


@lru_cache(maxsize=4)
def _scene(project: Project, version: str) -> Scene:
    """Looked up once for a version's tiles, since that lists the mosaic's folder, which may be large."""
    return open_scene(project)


def _picture(
    project: Project, version: str, view: str, level: int, row: int, col: int
) -> NDArray[np.uint8] | None:
    scene = _scene(project, version)
    if not 0 <= level <= _COARSEST_LEVEL or view not in (*scene.views, CLASSES):
        raise InputError(f"{project.name}: it has no such view or zoom.")
    step = 2**level
    side = TILE_PX * step
    top, left = row * side, col * side
    window = Window(top, left, min(side, scene.grid.height - top), min(side, scene.grid.width - left))
    if min(top, left) < 0 or min(window.height, window.width) <= 0:
        return None
    return _classes(project, window, step) if view == CLASSES else scene.picture(view, window, step)


def _classes(project: Project, window: Window, step: int) -> NDArray[np.uint8]:
    """The file is opened for each tile, so that a new map can take its place on Windows too."""
    path = project.file("map", CLASSES_FILE)
    with open_dataset(path) as file, reading(path):
        ids = file.read(1, window=gdal_window(window), out_shape=divided(window, step)[2:])
        names, background = (json.loads(file.tags()[tag]) for tag in ("classes", "background"))
    palette = np.zeros((NODATA + 1, 4), np.uint8)
    for number, (name, colour) in enumerate(zip(names, class_colours(names), strict=True)):
        palette[number] = (*colour, 0 if name in background else 255)
    return np.asarray(palette[ids])


def _encoded(picture: NDArray[np.uint8], exact: bool) -> Response:
    image, content = Image.fromarray(picture).crop((0, 0, TILE_PX, TILE_PX)), io.BytesIO()
    has_gaps = image.getchannel("A").getextrema()[0] == 0
    kind = "png" if exact or has_gaps else "jpeg"
    if kind == "png":
        image.save(content, kind, compress_level=1)
    else:
        image.convert("RGB").save(content, kind, quality=92, subsampling=0)
    return Response(
        content.getvalue(), media_type=f"image/{kind}", headers={"Cache-Control": "max-age=86400"}
    )
