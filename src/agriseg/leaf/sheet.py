"""The printable scale sheet: eight coded markers around a space for leaves."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from agriseg.errors import InputError
from agriseg.imagery.url import local_path
from agriseg.jobs.batch import PathLike
from agriseg.jobs.outputs import whole
from agriseg.leaf.pyramid import Pyramid
from agriseg.leaf.scale import NoScale, Scale, fit_plane, plane_variants, project, rectangle

PAPERS_CM = {"a4": (21.0, 29.7), "letter": (21.59, 27.94)}
MARKER_CM = 2.0
# Positions are in cm from the middle of the page. One layout fits both papers, so a photo need not say which.
MARKERS = tuple(
    rectangle(x - MARKER_CM / 2, y - MARKER_CM / 2, MARKER_CM, MARKER_CM)
    for y in (-11.4, -3.8, 3.8, 11.4)
    for x in (-8.3, 8.3)
)
PAGE = rectangle(-10.5, -13.97, 21, 27.94)
# Other people's sheets and boards count up from 0, mostly in the 4×4 dictionaries.
FIRST_MARKER_ID = 871
MIN_MARKERS = 4
MAX_MISFIT_CM = 0.15
CHECK_BAR_CM = 10
PRINT_PX_PER_CM = 210
"""At this resolution, every edge in every marker lies between two pixels."""
_INK = 100


def find_sheet(photo: Pyramid) -> Scale | NoScale:
    """The scale of our own sheet, if the photo shows one."""
    corners, ids, _ = _detector().detectMarkers(cv2.cvtColor(photo.overview, cv2.COLOR_RGB2GRAY))
    if not corners:
        return NoScale("no scale sheet was found, and no other scale was given")
    numbers = [int(number) for number in ids.ravel()]
    if len(set(numbers)) < len(numbers):
        return NoScale("more than one scale sheet is in the photo")
    if len(numbers) < MIN_MARKERS or len({number % 2 for number in numbers}) == 1:
        return NoScale(f"too few of the sheet's markers are visible: it takes {MIN_MARKERS}, from both sides")
    seen = photo.from_overview(np.concatenate(corners).reshape(-1, 2))
    true = np.concatenate([MARKERS[number] for number in numbers])
    to_cm = fit_plane(seen, true)
    if to_cm is None or np.std(project(to_cm, seen) - true) > MAX_MISFIT_CM:
        return NoScale("the sheet does not lie flat")
    to_px = np.linalg.inv(to_cm)
    # A marker's corners err together, so each marker counts as one observation.
    centres = true.reshape(-1, 4, 2).mean(axis=1)
    error_px = max(float(np.std(project(to_px, true) - seen)), 0.3 * photo.reduction)
    variants = plane_variants(project(to_px, centres), centres, error_px)
    return Scale("sheet", to_cm, variants, project(to_px, PAGE), tuple(seen.reshape(-1, 4, 2)))


def write_sheet(output: PathLike, *, paper: str = "a4") -> Path:
    """Write the scale sheet as a PDF for `paper`, "a4" or "letter"."""
    path = local_path(output)
    if path.suffix.lower() != ".pdf":
        raise InputError(f"{path}: the sheet is a PDF. Give -o a name that ends in .pdf.")
    page = draw_sheet(paper).convert("1")  # Stored without loss, and small.
    with whole(path) as draft:
        page.save(draft, "PDF", resolution=PRINT_PX_PER_CM * 2.54, title="agriseg scale sheet")
    return path


def draw_sheet(paper: str) -> Image.Image:
    """The sheet in grey levels, at `PRINT_PX_PER_CM`."""
    from PIL import ImageDraw

    if paper.lower() not in PAPERS_CM:
        raise InputError(f"{paper!r} is not a known paper. Choose {' or '.join(PAPERS_CM)}.")
    width, height = (round(side_cm * PRINT_PX_PER_CM) for side_cm in PAPERS_CM[paper.lower()])

    def at(x_cm: float, y_cm: float) -> tuple[int, int]:
        return width // 2 + round(x_cm * PRINT_PX_PER_CM), height // 2 + round(y_cm * PRINT_PX_PER_CM)

    page = Image.new("L", (width, height), "white")
    for number, corners in enumerate(MARKERS):
        marker = _dictionary().generateImageMarker(number, round(MARKER_CM * PRINT_PX_PER_CM))
        page.paste(Image.fromarray(marker), at(*corners[0]))
    pen, half = ImageDraw.Draw(page), CHECK_BAR_CM / 2
    pen.line([at(-half, 12), at(half, 12)], _INK, 6)
    for end in (-half, half):
        pen.line([at(end, 11.85), at(end, 12.15)], _INK, 6)
    for y, text in (
        (-12.1, "agriseg scale sheet. Lay leaves flat, apart, and clear of the markers."),
        (11.7, f"Print at 100% (actual size). This bar must measure {CHECK_BAR_CM} cm."),
    ):
        pen.text(at(0, y), text, _INK, anchor="ms", font_size=0.34 * PRINT_PX_PER_CM)
    return page


@cache
def _dictionary() -> cv2.aruco.Dictionary:
    known = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_5X5_1000)
    ours = known.bytesList[FIRST_MARKER_ID : FIRST_MARKER_ID + len(MARKERS)].copy()
    return cv2.aruco.Dictionary(ours, known.markerSize, known.maxCorrectionBits)


def _detector() -> cv2.aruco.ArucoDetector:
    settings = cv2.aruco.DetectorParameters()
    # One threshold pass in place of three: every photo is searched, and most hold no sheet.
    settings.adaptiveThreshWinSizeMin = settings.adaptiveThreshWinSizeMax = 23
    settings.minMarkerPerimeterRate = 0.05
    settings.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    return cv2.aruco.ArucoDetector(_dictionary(), settings)
