"""The colour of each class, the same in the raster and the report."""

import colorsys
from collections.abc import Sequence

type Colour = tuple[int, int, int]

# Crop and weed differ in lightness and blueness too, so that colour-blind readers can tell them apart.
_BY_NAME: dict[str, Colour] = {
    "soil": (222, 208, 180),
    "background": (225, 225, 220),
    "crop": (64, 200, 96),
    "weed": (226, 24, 150),
    "weeds": (226, 24, 150),
    "vegetation": (120, 190, 40),
    "forest": (20, 110, 60),
    "water": (40, 120, 220),
}
_OTHERS: tuple[Colour, ...] = (
    (240, 130, 20),
    (120, 80, 200),
    (240, 210, 40),
    (30, 190, 200),
    (150, 80, 40),
    (90, 90, 100),
    (250, 160, 190),
    (128, 128, 0),
)
_GOLDEN_TURN = 0.381966


def class_colours(classes: Sequence[str]) -> list[Colour]:
    colours: list[Colour] = []
    for number, name in enumerate(classes):
        wishes = (_BY_NAME.get(name.casefold()), *_OTHERS)
        unused = [colour for colour in wishes if colour and colour not in colours]
        colours.append(unused[0] if unused else _spread_hue(number))
    return colours


def _spread_hue(number: int) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb(number * _GOLDEN_TURN % 1, 0.6, 0.85)
    return round(255 * red), round(255 * green), round(255 * blue)
