"""A small picture of a photo with its leaves outlined and numbered."""

import cv2
import numpy as np
from numpy.typing import NDArray

from agriseg.leaf.boxes import boxes_of
from agriseg.leaf.pyramid import Pyramid
from agriseg.leaf.scale import NoScale, Scale
from agriseg.leaf.survey import Survey

SIDE_RANGE_PX = (480, 1100)
# Blue and orange stand out on green, and from each other for colour-blind readers.
SOUND, FLAGGED, REFERENCE = (0, 200, 255), (255, 140, 0), (230, 60, 230)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw_preview(photo: Pyramid, survey: Survey, scale: Scale | NoScale) -> NDArray[np.uint8]:
    side = max(photo.overview.shape[:2])
    zoom = float(np.clip(side, *SIDE_RANGE_PX)) / side
    size = [max(1, round(length * zoom)) for length in photo.overview.shape[1::-1]]
    picture = np.asarray(cv2.resize(photo.overview, size), np.uint8)
    numbers = cv2.resize(survey.numbers, size, interpolation=cv2.INTER_NEAREST_EXACT)
    zoom /= photo.reduction
    line = max(1, round(max(size) / 450))
    if isinstance(scale, Scale):
        shapes = scale.marks if scale.region is None else (*scale.marks, scale.region)
        cv2.polylines(picture, [(shape * zoom).astype(np.int32) for shape in shapes], True, REFERENCE, line)
    colours = {leaf.leaf: FLAGGED if leaf.flags else SOUND for leaf in survey.leaves}
    for number, box in boxes_of(numbers).items():
        mask = (numbers[box.slices] == number).view(np.uint8)
        contours, _ = cv2.findContours(
            mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(box.col, box.row)
        )
        cv2.polylines(picture, contours, True, colours[number], line)
    for leaf in survey.leaves:
        centre = (round(leaf.centre_x_px * zoom), round(leaf.centre_y_px * zoom))
        tall = min(max(0.25 * zoom * leaf.area_px**0.5, max(size) / 70), max(size) / 35)
        _label(picture, str(leaf.leaf), centre, int(tall), colours[leaf.leaf])
    return picture


def _label(
    picture: NDArray[np.uint8], text: str, centre: tuple[int, int], height: int, colour: tuple[int, ...]
) -> None:
    font_scale = cv2.getFontScaleFromHeight(_FONT, height)
    (width, height), _ = cv2.getTextSize(text, _FONT, font_scale, 1)
    left, bottom = centre[0] - width // 2, centre[1] + height // 2
    cv2.rectangle(
        picture, (left - 2, bottom - height - 2), (left + width + 2, bottom + 2), colour, cv2.FILLED
    )
    cv2.putText(picture, text, (left, bottom), _FONT, font_scale, (0, 0, 0), 1 + height // 14, cv2.LINE_AA)
