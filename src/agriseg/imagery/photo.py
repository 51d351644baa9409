"""Photos as people have them, read as upright 8-bit RGB."""

import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from agriseg.errors import InputError

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".mpo", ".png", ".webp", ".bmp", ".tif", ".tiff", ".heic", ".heif", ".hif"}
)
MAX_MEGAPIXELS = 256
"""The largest phone cameras give 200."""

# What Pillow's and libheif's decoders raise on a damaged file.
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, IndexError, struct.error)
_PILLOW_LIMIT_LOCK = threading.Lock()


@dataclass(frozen=True)
class Photo:
    """A photo whose header has been read. `height` and `width` are those of the upright picture."""

    path: Path
    height: int
    width: int
    orientation: int
    """The EXIF turn from the stored picture to the upright one; 1 where the decoder has made it."""
    is_grey: bool
    taken: datetime | None
    """When the shutter fired, by the camera's own clock."""

    def rgb(self, min_side_px: int | None = None) -> NDArray[np.uint8]:
        """The upright picture (H, W, 3), white where it is transparent.

        With `min_side_px`, a JPEG is decoded at the smallest size whose shorter side is at least that long.
        """
        return self.rgb_and_valid(min_side_px)[0]

    def rgb_and_valid(
        self, min_side_px: int | None = None
    ) -> tuple[NDArray[np.uint8], NDArray[np.bool_] | None]:
        """As `rgb`, with the pixels (H, W) that are not fully transparent, or None if there is no alpha."""
        with _opened(self.path) as image:
            if min_side_px:
                image.draft(None, (min_side_px, min_side_px))
            values = _upright(_decode(image, self.path), self.orientation)
        if values.ndim == 2:
            return np.asarray(cv2.cvtColor(_to_8_bit(values), cv2.COLOR_GRAY2RGB), np.uint8), None
        if values.shape[2] == 3:
            return _to_8_bit(values), None
        rgb, valid = _to_8_bit(cv2.cvtColor(values, cv2.COLOR_RGBA2RGB)), values[..., 3] > 0
        if not valid.all():
            np.copyto(rgb, 255, where=~valid[..., None])
        return rgb, valid


def open_photo(path: Path) -> Photo:
    """Read a photo's header. Of a file that holds several pictures, the main one is used."""
    with _opened(path) as image:
        exif = _exif(image)
        # The TIFF decoders turn the picture themselves.
        orientation = 1 if image.format == "TIFF" else _orientation(exif)
        width, height = image.size[::-1] if orientation >= 5 else image.size
        is_grey = image.mode != "P" and Image.getmodebase(image.mode) == "L"
        return Photo(path, height, width, orientation, is_grey, _taken(exif))


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    try:
        with path.open("rb") as file:
            formats = _formats_for(file.read(12))
            with without_pillow_limit():
                image = Image.open(file, formats=formats)
            _require_within_limit(path, *image.size)
            yield image
    except UnidentifiedImageError as error:
        raise InputError(
            f"{path}: this is not a readable JPEG, PNG, TIFF, HEIC, WebP or BMP photo. "
            "Copy it again, or export it in one of these formats."
        ) from error
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
        raise InputError(
            f"{path}: the photo is damaged or cut short ({str(error).strip()}). Copy it again."
        ) from error


def _formats_for(start: bytes) -> list[str]:
    if start[4:8] != b"ftyp":
        return ["JPEG", "PNG", "BMP", "TIFF", "WEBP"]
    import pi_heif

    pi_heif.register_heif_opener()
    return ["HEIF"]


@contextmanager
def without_pillow_limit() -> Iterator[None]:
    """Pillow's limit is global and below a phone's 200 megapixels, so it is lifted only to read a header."""
    with _PILLOW_LIMIT_LOCK:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _require_within_limit(path: Path, width: int, height: int) -> None:
    if width * height > MAX_MEGAPIXELS * 1e6:
        raise InputError(
            f"{path}: {width}×{height} px is over the limit of {MAX_MEGAPIXELS} megapixels for a photo. "
            "Make it smaller, or save a mosaic as GeoTIFF."
        )


def _exif(image: Image.Image) -> Image.Exif:
    # The PNG plugin's own method decodes the whole picture in search of a late EXIF block.
    return Image.Image.getexif(image)


def _orientation(exif: Image.Exif) -> int:
    value = exif.get(ExifTags.Base.Orientation)
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def _taken(exif: Image.Exif) -> datetime | None:
    try:
        text = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
        return datetime.strptime(str(text)[:19], "%Y:%m:%d %H:%M:%S")
    except _DAMAGE:
        return None


def _decode(image: ImageFile.ImageFile, path: Path) -> NDArray[Any]:
    """Grey (H, W), RGB or RGBA values, at the depth they are stored in."""
    if image.mode.startswith(("I", "F")):
        return np.asarray(image, np.float32 if image.mode == "F" else np.int32)
    tags = getattr(image, "tag_v2", {})
    if tags.get(ExifTags.Base.PlanarConfiguration) == 2 and 16 in tags.get(ExifTags.Base.BitsPerSample, ()):
        # Both Pillow and OpenCV scramble these without an error.
        raise InputError(
            f"{path}: this 16-bit TIFF stores its channels apart. Save it with interleaved pixels."
        )
    if image.mode in ("RGB", "RGBA") and any(";16" in str(tile.args) for tile in image.tile):
        # Pillow keeps only the high byte, which leaves 16 levels of a 12-bit camera's picture.
        deep = cv2.imdecode(np.memmap(path, mode="r"), cv2.IMREAD_UNCHANGED)
        if deep is None:
            raise ValueError("its pixels cannot be decoded")
        order = cv2.COLOR_BGRA2RGBA if image.has_transparency_data else cv2.COLOR_BGR2RGB
        return cv2.cvtColor(deep, order, deep)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _upright(values: NDArray[Any], orientation: int) -> NDArray[Any]:
    if orientation >= 5:
        values = cv2.transpose(values)
    flip_code = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return values if flip_code is None else cv2.flip(values, flip_code)


def _to_8_bit(values: NDArray[Any]) -> NDArray[np.uint8]:
    if values.dtype == np.uint8:
        return np.ascontiguousarray(values)
    # Cameras store 10, 12 or 14 bits in 16 without saying so.
    full_scales = [255, 1023, 4095, 16383, 65535]
    if values.dtype.kind == "f":
        values, full_scales = np.nan_to_num(values, posinf=0), [1, *full_scales]
    if values.dtype.kind != "u":
        values = values.clip(min=0)
    brightest = float(values.max())
    white = next((scale for scale in full_scales if brightest <= scale), brightest)
    return np.asarray(cv2.convertScaleAbs(values, alpha=255 / white), np.uint8)
