from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from quick_training import CARD, CLASSES

from agriseg.datasets.open import open_dataset
from agriseg.datasets.split import split
from agriseg.imagery.pixels import tile
from agriseg.training.tiles import TileReader


@pytest.mark.parametrize(("ahead_bytes", "openings"), [(0, 16), (2**20, 1 + 4), (4 * 16**2 * 8, 1 + 3 + 12)])
def test_blocks_side_by_side_share_one_opening_and_keep_their_order(data, ahead_bytes, openings):
    whole, opened = split(open_dataset(data, classes=CLASSES), share=0).train[0], []
    sample = replace(whole.sample, open_image=lambda: opened.append(1) or whole.sample.open_image())
    blocks = [replace(whole, sample=sample, window=window) for window in tile(64, 64, 16)]
    shuffled = [blocks[5 * place % 16] for place in range(16)]
    shuffled[1], shuffled[13] = shuffled[13], shuffled[1]
    tiles = list(TileReader(CARD).read_each(shuffled, ahead_bytes))
    assert len(opened) == openings
    for found, expected in zip(tiles, map(TileReader(CARD).read, shuffled), strict=True):
        assert found.name == expected.name
        np.testing.assert_array_equal(found.values, expected.values)


@pytest.mark.parametrize("ahead_bytes", [0, 2**20])
def test_a_region_listed_again_to_weigh_more_is_read_again(data, ahead_bytes):
    one, other = split(open_dataset(data, classes=CLASSES), share=0).train[:2]
    regions, reader = [one, other, one, one], TileReader(CARD)
    names = [found.name for found in reader.read_each(regions, ahead_bytes)]
    assert names == [reader.read(region).name for region in regions]


@pytest.mark.parametrize("size", [(768, 512), (770, 514), (769, 513)])
def test_a_large_turned_jpeg_gives_the_average_of_its_upright_pixels(data, size):
    picture = Image.open(data / "images" / "0.png").resize(size, Image.Resampling.BICUBIC)
    exif = Image.Exif()
    exif[0x0112] = 6
    picture.transpose(Image.Transpose.ROTATE_90).save(data / "images" / "0.jpg", exif=exif, quality=95)
    (data / "images" / "0.png").unlink()
    Image.open(data / "masks" / "0.png").resize(size, Image.Resampling.NEAREST).save(data / "masks" / "0.png")
    region = split(open_dataset(data, classes=CLASSES), share=0).train[0]
    small = TileReader(CARD.model_copy(update={"photo_side_px": 39})).read(region)
    expected = cv2.resize(np.asarray(picture, np.float32), (48, 32), interpolation=cv2.INTER_AREA)
    assert np.abs(255 * np.dstack(small.pixels.values) - expected).mean() < 1.5
