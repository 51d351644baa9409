import struct
import zlib
from contextlib import suppress
from datetime import datetime
from itertools import product

import cv2
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageOps

from agriseg.errors import InputError
from agriseg.imagery.photo import open_photo

PICTURE = np.random.default_rng(0).integers(0, 256, (24, 40, 3), dtype=np.uint8)


def png_header(path, width, height):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b""))
    return path


@pytest.mark.parametrize("suffix", [".PNG", ".tif", ".webp", ".JPG"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_upright(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    path = tmp_path / f"photo{suffix}"
    Image.fromarray(PICTURE).save(path, exif=exif)
    with Image.open(path) as image:
        expected = np.asarray(ImageOps.exif_transpose(image))
    photo = open_photo(path)
    assert (photo.height, photo.width) == ((40, 24) if orientation >= 5 else (24, 40))
    np.testing.assert_array_equal(photo.rgb(), expected)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("full_scale", [4095, 65535])
def test_deep_colour_keeps_its_brightness(tmp_path, suffix, full_scale):
    path = tmp_path / f"deep{suffix}"
    cv2.imwrite(str(path), (PICTURE[..., ::-1] * (full_scale / 255)).round().astype(np.uint16))
    np.testing.assert_array_equal(open_photo(path).rgb(), PICTURE)


@pytest.mark.parametrize(("kind", "white"), [("<u2", 4095), (">u2", 65535), ("<i4", 1023), ("<f4", 1)])
def test_deep_grey_keeps_its_brightness(tmp_path, kind, white):
    tifffile.imwrite(tmp_path / "grey.tif", (PICTURE[..., 0] * (white / 255)).astype(kind))
    np.testing.assert_array_equal(open_photo(tmp_path / "grey.tif").rgb(), PICTURE[..., [0, 0, 0]])


def test_deep_colour_in_separate_planes_is_refused_and_not_scrambled(tmp_path):
    planes = np.moveaxis(PICTURE, 2, 0) * np.uint16(257)
    tifffile.imwrite(tmp_path / "planes.tif", planes, photometric="rgb", planarconfig="separate")
    with pytest.raises(InputError, match="interleaved"):
        open_photo(tmp_path / "planes.tif").rgb()


def test_transparent_pixels_are_white_and_not_valid(tmp_path):
    alpha = np.full((24, 40), 255, np.uint8)
    alpha[:5] = 0
    Image.fromarray(np.dstack([PICTURE, alpha])).save(tmp_path / "cutout.png")
    rgb, valid = open_photo(tmp_path / "cutout.png").rgb_and_valid()
    np.testing.assert_array_equal(valid, alpha > 0)
    np.testing.assert_array_equal(rgb, np.where(valid[..., None], PICTURE, 255))


def test_a_jpeg_is_decoded_small_but_never_too_small(tmp_path):
    Image.new("RGB", (800, 400)).save(tmp_path / "photo.jpg")
    assert open_photo(tmp_path / "photo.jpg").rgb(min_side_px=90).shape == (100, 200, 3)


@pytest.mark.parametrize(
    ("text", "taken"), [("2024:05:17 09:30:00", datetime(2024, 5, 17, 9, 30)), ("0000:00:00 00:00:00", None)]
)
def test_capture_time(tmp_path, text, taken):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = text
    Image.fromarray(PICTURE).save(tmp_path / "photo.jpg", exif=exif)
    assert open_photo(tmp_path / "photo.jpg").taken == taken


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_any_damaged_exif_byte_gives_the_photo_or_a_message(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2024:05:17 09:30:00"
    sound, path, read = exif.tobytes(), tmp_path / "photo.jpg", 0
    for place, value in product(range(len(sound)), (0, 3, 200)):
        Image.fromarray(PICTURE).save(path, exif=sound[:place] + bytes([value]) + sound[place + 1 :])
        with suppress(InputError):
            photo = open_photo(path)
            assert photo.rgb().shape == (photo.height, photo.width, 3)
            read += 1
    assert read > 2.5 * len(sound)


@pytest.mark.filterwarnings("error")
def test_200_megapixels_open_and_pillows_limit_stays(tmp_path):
    limit = Image.MAX_IMAGE_PIXELS
    assert open_photo(png_header(tmp_path / "phone.png", 16320, 12240)).width == 16320
    with pytest.raises(InputError, match="limit of 256 megapixels"):
        open_photo(png_header(tmp_path / "huge.png", 30000, 30000))
    assert limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".bmp"])
@pytest.mark.parametrize("share", [0, 0.02, 0.7])
def test_a_file_cut_short_is_named(tmp_path, suffix, share):
    path = tmp_path / f"cut{suffix}"
    Image.fromarray(PICTURE).save(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(InputError, match=path.name):
        open_photo(path).rgb()


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.jpg: cannot be read"):
        open_photo(tmp_path / "absent.jpg")


@pytest.mark.parametrize(
    ("name", "size", "means"),
    [
        ("pngsuite/basi0g01.png", (32, 32), 255 * 500 / 1024),
        ("pngsuite/basn0g04.png", (32, 32), 119),
        ("pngsuite/basi0g16.png", (32, 32), 144),
        ("pngsuite/basi2c16.png", (32, 32), (127.5, 127.5, 43.8)),
        ("pngsuite/basn3p08.png", (32, 32), (135.3, 135.3, 111.4)),
        ("pngsuite/s01n3p01.png", (1, 1), (0, 0, 255)),
        ("pillow/pil_sample_cmyk.jpg", (100, 100), (30, 5, 7)),
        ("pillow/hopper_gray.jpg", (128, 128), 84.7),
        ("pillow/sugarshack.mpo", (640, 480), (120.5, 108.9, 99.1)),
        ("pillow/hopper_orientation_6.webp", (128, 128), (89.8, 80.1, 95.5)),
        ("pillow/16bit.MM.cropped.tif", (64, 64), 1_573_327 / 64**2 * 255 / 1023),
        ("pillow/multipage.tiff", (10, 10), (0, 128, 0)),
        ("pillow-heif/arrow.heic", (3024, 4032), (163.2, 159.1, 155.0)),
        ("pillow-heif/zPug_3.heic", (64, 64), 67.3),
        ("pillow-heif/RGB_10__29x100.heif", (29, 100), (126.7, 127.6, 126.9)),
    ],
)
def test_real_files(shared_data, name, size, means):
    photo = open_photo(shared_data / "formats" / name)
    rgb = photo.rgb()
    assert (photo.width, photo.height) == size == rgb.shape[1::-1]
    np.testing.assert_allclose(cv2.mean(rgb)[:3], means, atol=1)


@pytest.mark.parametrize(
    ("name", "transparent"),
    [
        ("pngsuite/basn4a08.png", 32),
        ("pngsuite/basi4a16.png", 124),
        ("pngsuite/basn6a16.png", 124),
        ("pngsuite/tbbn3p08.png", 454),
        ("pngsuite/tbrn2c08.png", 453),
        ("pillow/transparent.webp", 20_101),
    ],
)
def test_real_transparency(shared_data, name, transparent):
    assert (~open_photo(shared_data / "formats" / name).rgb_and_valid()[1]).sum() == transparent
