"""Offline HTML pages. Templates escape everything, so users' text stays text."""

import base64
import io
from functools import cache
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import NDArray
from PIL import Image


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader("agriseg.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def compile_templates(*names: str) -> None:
    """Do ahead of time what is slowest about a first page."""
    for name in names:
        _templates().get_template(name)


def write_page(path: Path, template: str, **data: object) -> None:
    """Fill a template from `reports/templates`."""
    _templates().get_template(template).stream(**data).dump(str(path), encoding="utf-8", errors="replace")


def render(template: str, **data: object) -> str:
    return _templates().get_template(template).render(**data)


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def image_uri(picture: NDArray[np.uint8]) -> str:
    """Embed an RGB picture (H, W, 3) as JPEG, or an RGBA one (H, W, 4) as PNG."""
    kind = "png" if picture.shape[2] == 4 else "jpeg"
    encoded = io.BytesIO()
    Image.fromarray(picture).save(encoded, kind, quality=82, compress_level=2)
    return data_uri(encoded.getvalue(), f"image/{kind}")
