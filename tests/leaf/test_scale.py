import re

import cv2
import numpy as np
import pytest
from leaf_drawings import PAPER, ellipse, leaf_model, paint, paper, tilted

from agriseg import InputError, load_model
from agriseg.imagery.photo import open_photo
from agriseg.leaf.pyramid import Pyramid
from agriseg.leaf.references import scale_finder
from agriseg.leaf.scale import NoScale, rectangle
from agriseg.leaf.sheet import MARKERS, PRINT_PX_PER_CM, draw_sheet
from agriseg.leaf.survey import survey_photo

BLACK, RED, BLUE = (20, 20, 20), (220, 30, 40), (30, 60, 200)
PX_PER_CM = 40
LEAF_CM2 = np.pi * 4 * 2


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return load_model(leaf_model(tmp_path_factory.mktemp("model") / "leaf.agriseg"))


def printed_sheet(paper_name="a4"):
    shrink = PX_PER_CM / PRINT_PX_PER_CM
    page = cv2.resize(
        np.array(draw_sheet(paper_name)), None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA
    )
    return np.dstack([page] * 3)


def with_leaf(rgb, centre):
    return paint(rgb, ellipse(centre, (4 * PX_PER_CM, 2 * PX_PER_CM), 70))


def dotted(width_cm=17, height_cm=17):
    rgb = paper(900, 1000)
    for corner in rectangle(60, 100, width_cm * PX_PER_CM, height_cm * PX_PER_CM):
        paint(rgb, ellipse(corner, (11, 11)), BLACK)
    return rgb


def find(rgb, scale=None):
    return scale_finder(None, None, scale)(Pyramid.of(rgb))


def leaves_in(model, rgb, scale=None):
    return survey_photo(model, Pyramid.of(rgb), None, find(rgb, scale), target=False, alone=False).leaves


def assert_true_size(leaf, tolerance):
    assert leaf.area_cm2 == pytest.approx(LEAF_CM2, rel=tolerance)
    assert (leaf.length_cm, leaf.width_cm, leaf.aspect) == pytest.approx((8, 4, 2), rel=2 * tolerance)


@pytest.mark.parametrize("paper_name", ["a4", "letter"])
def test_the_sheet_is_found_by_itself_and_perspective_is_corrected(model, paper_name):
    (leaf,) = leaves_in(model, tilted(with_leaf(printed_sheet(paper_name), (420, 330))))
    assert_true_size(leaf, 0.005)
    assert leaf.scale_source == "sheet"
    assert 0 < leaf.scale_uncertainty_pct < 1


def test_a_leaf_beside_the_sheet_gets_no_cm2(model):
    rgb = cv2.copyMakeBorder(printed_sheet(), 0, 0, 0, 400, cv2.BORDER_CONSTANT, value=PAPER)
    on, beside = leaves_in(model, with_leaf(with_leaf(rgb, (420, 500)), (1050, 500)))
    assert_true_size(on, 0.005)
    assert (beside.area_cm2, beside.length_cm, beside.scale_source) == (None, None, None)
    assert "outside the sheet" in beside.no_scale_reason


def test_a_sheet_that_cannot_be_trusted_gives_the_reason():
    rgb = printed_sheet()
    assert "more than one" in find(np.hstack([rgb, rgb])).reason
    assert "too few" in find(rgb[:, :400]).reason
    assert "flat" in find(np.delete(rgb, np.s_[520:620], axis=0)).reason
    assert len(find(rgb[:600]).marks) == len(MARKERS) / 2


@pytest.mark.parametrize("dictionary", [cv2.aruco.DICT_4X4_50, cv2.aruco.DICT_5X5_1000])
def test_other_peoples_markers_are_not_our_sheet(dictionary):
    board = cv2.aruco.GridBoard((4, 5), 2, 1, cv2.aruco.getPredefinedDictionary(dictionary))
    rgb = cv2.cvtColor(board.generateImage((600, 800), marginSize=30), cv2.COLOR_GRAY2RGB)
    assert "no scale sheet" in find(rgb).reason


@pytest.mark.parametrize(("paper_name", "size_pt"), [("a4", (595.3, 841.9)), ("Letter", (612, 792))])
def test_the_pdf_has_the_papers_true_size(cli, tmp_path, paper_name, size_pt):
    assert cli("sheet", "-o", tmp_path / "sheet.pdf", "--paper", paper_name)[0] == 0
    box = re.search(rb"/MediaBox \[ 0 0 (\S+) (\S+) \]", (tmp_path / "sheet.pdf").read_bytes())
    assert tuple(map(float, box.groups())) == pytest.approx(size_pt, abs=0.1)


def test_dots_correct_perspective_and_hold_only_between_them(model):
    rgb = with_leaf(with_leaf(dotted(), (380, 330)), (880, 450))
    paint(rgb, ellipse((600, 680), (4, 4)), BLACK)
    inside, outside = leaves_in(model, tilted(rgb), "dots:170 mm")
    assert_true_size(inside, 0.007)
    assert outside.area_cm2 is None


def test_dots_that_mark_no_square_give_no_scale():
    assert isinstance(find(dotted(17, 14), "dots:17cm"), NoScale)
    three = paint(dotted(), ellipse((60, 100), (15, 15)), PAPER)
    assert isinstance(find(paint(three, ellipse((90, 120), (4, 4)), BLACK), "dots:17cm"), NoScale)


def test_glare_on_a_dot_does_not_move_it():
    rgb = paint(dotted(), ellipse((60, 110), (5, 8)), (255, 250, 220))
    assert find(rgb, "dots:17cm").pixel_area_cm2(np.array([[400, 400]])) == pytest.approx(
        PX_PER_CM**-2, rel=0.003
    )


@pytest.mark.parametrize("colour", [RED, BLUE, (255, 150, 150)])
def test_a_square_of_any_colour_is_a_scale_and_no_leaf(model, colour):
    rgb = paint(
        with_leaf(paper(), (500, 300)), ellipse((150, 200), (2**0.5 * PX_PER_CM,) * 2, 25)[::180], colour
    )
    (leaf,) = leaves_in(model, rgb, "square:2cm")
    assert_true_size(leaf, 0.007)


def test_a_tilted_square_corrects_perspective(model):
    rgb = paint(with_leaf(paper(), (500, 300)), rectangle(100, 150, 5 * PX_PER_CM, 5 * PX_PER_CM), RED)
    (leaf,) = leaves_in(model, tilted(rgb), "square:5cm")
    assert_true_size(leaf, 0.02)


def test_red_settles_which_square_is_meant_and_nothing_else_does():
    rgb = paint(paint(paper(), rectangle(50, 50, 80, 80), RED), rectangle(300, 50, 120, 120), BLUE)
    assert find(rgb, "square:2cm").pixel_area_cm2(np.array([[90, 90]])) == pytest.approx(
        PX_PER_CM**-2, rel=0.01
    )
    assert "2 coloured squares" in find(paint(rgb, rectangle(500, 300, 60, 60), RED), "square:2cm").reason
    assert "no coloured" in find(paint(paper(), rectangle(50, 50, 80, 160), RED), "square:2cm").reason


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((300, 40, None), "More than one"),
        ((0, None, None), "--dpi 0"),
        ((None, float("nan"), None), "--px-per-cm nan"),
        ((None, None, "dots"), "dots:17cm"),
        ((None, None, "dots:17"), "unit"),
        ((None, None, "square:0cm"), "not understood"),
        ((None, None, "coin:2cm"), "not understood"),
    ],
)
def test_a_bad_scale_is_explained(options, message):
    with pytest.raises(InputError, match=message):
        scale_finder(*options)


@pytest.mark.parametrize(
    ("folder", "scale"), [("four-dots", "dots:17cm"), ("red-square", "square:2cm"), ("aruco", None)]
)
def test_real_references_are_found_and_other_sheets_are_not(shared_data, folder, scale):
    photos = sorted((shared_data / "scale" / folder).glob("*.jp*g"))
    missed = [isinstance(find(open_photo(photo).rgb(900), scale), NoScale) for photo in photos]
    assert set(missed) == {scale is None}
