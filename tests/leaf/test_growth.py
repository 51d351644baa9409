import csv
from datetime import datetime, timedelta

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import stats

from agriseg.errors import InputError
from agriseg.leaf.growth.analyse import analyse_growth
from agriseg.leaf.growth.curves import curves_of
from agriseg.leaf.growth.fits import Logistic, Sizes, fit_logistics, relative_growth_rates
from agriseg.leaf.growth.series import read_series
from agriseg.leaf.growth.tracking import track
from agriseg.leaf.growth.treatments import compare

DAYS = np.arange(13.0)


def logistic(days, final_area=20, rate=0.8, midpoint=5):
    return final_area / (1 + np.exp(-rate * (days - midpoint)))


def table(tmp_path, text, name="leaves.csv"):
    (tmp_path / name).write_bytes(text.encode())
    return tmp_path / name


def series(tmp_path, text, pattern=None, metadata=None, plant=None):
    return read_series(table(tmp_path, text), pattern, metadata and table(tmp_path, metadata, "m.csv"), plant)


def rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_intervals_hold_the_truth_about_95_times_in_100():
    noises, hits = np.random.default_rng(0).lognormal(0, 0.05, (600, len(DAYS))), []
    fits = fit_logistics([Sizes(DAYS, logistic(DAYS) * noise) for noise in noises])
    rates = relative_growth_rates([Sizes(DAYS, np.exp(0.2 * DAYS) * noise) for noise in noises])
    for fit, rate in zip(fits, rates, strict=True):
        estimates = (fit.final_area, fit.rate_per_day, fit.midpoint_day, rate)
        hits.append([e.low < truth < e.high for e, truth in zip(estimates, (20, 0.8, 5, 0.2), strict=True)])
    assert np.mean(hits, axis=0).min() >= 0.9
    assert np.mean(hits) < 1


@pytest.mark.parametrize(
    "areas",
    [np.exp(0.3 * DAYS), np.full(13, 4.0), 30 - DAYS, logistic(DAYS[:4]), logistic(DAYS, midpoint=15)],
)
def test_a_fit_that_the_data_do_not_determine_is_absent(areas):
    noise = np.random.default_rng(1).lognormal(0, 0.03, len(areas))
    good = Sizes(DAYS, logistic(DAYS))
    before, fit, after = fit_logistics([good, Sizes(DAYS[: len(areas)], areas * noise), good])
    assert not isinstance(fit, Logistic)
    assert [before.final_area.value, after.final_area.value] == pytest.approx([20, 20])


def rosette(tmp_path, with_masks=True, turn_on_day=None):
    """Five growing leaves with shuffled ids; the second is missed on day 4. Gives each row's true leaf."""
    lines, truth = ["photo,leaf,area_px,centre_x_px,centre_y_px,mask"], {}
    for day in range(8):
        mask, ids = np.zeros((200, 260), np.uint16), np.random.default_rng(day).permutation(5) + 1
        turn, x = (70, 160) if turn_on_day and day >= turn_on_day else (0, 100)
        shown = [leaf for leaf in range(5) if day >= leaf - 1 and (day, leaf) != (4, 1)]
        for leaf in shown:
            size, angle = 6 + 2.5 * (day - leaf + 1), 137.5 * leaf + day + turn
            centre = x + 100j + (14 + 1.6 * size) * np.exp(1j * np.radians(angle))
            cv2.ellipse(mask, ((centre.real, centre.imag), (2 * size, size), angle), int(ids[leaf]), -1)
        Image.fromarray(mask).save(tmp_path / f"{day}.png")
        for leaf in shown:
            ys, xs = np.nonzero(mask == ids[leaf])
            name = f"{day}.png" if with_masks else ""
            lines.append(f"plant1_day{day}.jpg,{ids[leaf]},{len(xs)},{xs.mean():.2f},{ys.mean():.2f},{name}")
            truth[day, str(ids[leaf])] = str(leaf + 1)
    return table(tmp_path, "\n".join(lines)), truth


@pytest.mark.parametrize("options", [{}, {"with_masks": False}, {"turn_on_day": 6}])
def test_leaves_keep_their_identity_through_a_missed_frame(tmp_path, options):
    path, truth = rosette(tmp_path, **options)
    frames = track(*read_series(path, None, None, None)).frames
    assert {(frame.day, leaf.number): leaf.identity for frame in frames for leaf in frame.leaves} == truth


def test_a_new_leaf_beside_a_lost_one_gets_a_number_of_its_own(tmp_path):
    leaves = [(1, 1, 2000, 100), (1, 2, 1000, 170), (2, 1, 2100, 100), (2, 2, 400, 195)]
    lines = [f"plant1_day{day}.jpg,{leaf},{area},{x},50" for day, leaf, area, x in leaves]
    (only,) = series(tmp_path, "\n".join(["photo,leaf,area_px,centre_x_px,centre_y_px", *lines]))
    assert [leaf.identity for leaf in track(only).frames[1].leaves] == ["1", "3"]


def test_pixels_are_fitted_only_for_a_fixed_camera(cli, tmp_path):
    path, _ = rosette(tmp_path)
    status, out, _ = cli("growth", path, "-o", tmp_path / "out")
    assert (status, "--fixed-camera" in out) == (0, True)
    report = (tmp_path / "out/report.html").read_text("utf-8")
    assert "declare a fixed camera" in report and "--fixed" not in report, "the app shows it too"
    for name in ("plant_fits", "leaf_fits", "plant_series", "leaf_series"):
        assert {row["rgr_per_day"] for row in rows(tmp_path / f"out/{name}.csv")} == {""}
    assert cli("growth", path, "-o", tmp_path / "out", "--fixed-camera")[0] == 0
    assert [float(row["rgr_per_day"]) > 0 for row in rows(tmp_path / "out/leaf_fits.csv")] == [True] * 5


def test_a_typed_table_gives_the_true_curve_without_its_cut_and_hidden_leaves(tmp_path):
    flags = {3: "cut", 9: "hidden low_confidence"}
    lines = [
        f"<i>_{day:g}.jpg,1,{logistic(day) * (0.4 if day in flags else 1):.6f},{flags.get(day, '')}"
        for day in DAYS
    ]
    path = table(tmp_path, "\n".join(["photo,leaf,area_cm2,flags", *lines]))
    growth = analyse_growth(path, tmp_path / "out", pattern="{plant}_{day}")
    (fit,) = rows(tmp_path / "out/leaf_fits.csv")
    found = [
        float(fit[name])
        for name in ("times_fitted", "final_area_cm2", "logistic_rate_per_day", "midpoint_day")
    ]
    assert found == pytest.approx([11, 20, 0.8, 5], rel=1e-4)
    assert [point.day for point in growth.plants[0].points if point.left_out] == [3]
    assert "<i>" not in growth.report.read_text(encoding="utf-8")


def test_other_results_are_never_replaced(tmp_path):
    path = table(tmp_path, "plant,day,leaf,area_cm2\na,1,1,2")
    report = table(tmp_path, "measure's", "report.html")
    with pytest.raises(InputError, match="Choose another -o"):
        analyse_growth(path, tmp_path)
    assert report.read_text() == "measure's"


def test_a_table_that_the_user_put_among_the_results_is_kept(tmp_path):
    path = table(tmp_path, "plant,day,leaf,area_cm2\na,1,1,2")
    analyse_growth(path, tmp_path)
    metadata = table(tmp_path, "plant,treatment\na,dry", "treatments.csv")
    with pytest.raises(InputError, match="Choose another -o"):
        analyse_growth(path, tmp_path, metadata=metadata)
    assert metadata.read_text() == "plant,treatment\na,dry"


def test_one_row_without_a_place_does_not_switch_tracking_off(tmp_path):
    path, _ = rosette(tmp_path)
    path.write_text(path.read_text() + "\nplant1_day7.jpg,9,50,,,")
    with pytest.raises(InputError, match="leaf 9 has no mask"):
        analyse_growth(path, tmp_path / "out")


def test_treatments_may_be_called_what_an_empty_number_is(tmp_path):
    names = ["Na", "null", "-", "NA"]
    lines = [f"{plant},{name},1,1,2,-" for plant, name in enumerate(names)]
    path = table(tmp_path, "\n".join(["plant,treatment,day,leaf,area_cm2,area_px", *lines]))
    growth = analyse_growth(path, tmp_path / "out")
    assert [curve.treatment for curve in growth.plants] == ["Na", "null", "-", ""]
    assert growth.notes[-1].endswith("are not compared: 3.")


def test_namesakes_in_two_folders_are_not_one_plant(tmp_path):
    def photos(*folders):
        return "photo,leaf,area_cm2\n" + "\n".join(
            f"{f}/pot1_2025042{n // 2}_0{n}00.jpg,1,2" for n, f in enumerate(folders)
        )

    assert len(series(tmp_path, photos("week1", "week1", "week2", "week2"))) == 1
    with pytest.raises(InputError, match="may show two plants"):
        series(tmp_path, photos("dry", "wet", "dry", "wet"))
    assert len(series(tmp_path, photos("dry", "wet", "dry", "wet"), "{Treatment}/{plant}_{date}_{time}")) == 2


def test_the_plant_is_the_unit_of_comparison(tmp_path):
    rates = {"control": [0.20, 0.22, 0.25], "dry": [0.10, 0.16, 0.12, 0.13], "alone": [0.3]}
    lines = [
        f"{treatment},{plant},{camera},{day},{leaf},{leaf * np.exp(rate * day):.8f}"
        for treatment, values in rates.items()
        for plant, rate in enumerate(values)
        for camera, day, leaf in np.ndindex(2, 4, 3)
    ]
    found = series(tmp_path, "\n".join(["treatment,plant,camera,day,leaf,area_cm2", *lines]))
    rate, area = compare([curve for curve in curves_of(found, "cm2", True) if not curve.leaf], "cm2")
    test = stats.ttest_ind(rates["dry"], rates["control"], equal_var=False)
    alone, dry, _ = rate.differences
    assert [len(group.values) for group in rate.groups] == [3, 1, 4]
    assert (dry.p, *dry.estimate[1:]) == pytest.approx((test.pvalue, *test.confidence_interval()), rel=1e-5)
    assert alone.p is None
    assert area.groups[1].mean.value == pytest.approx(3 * np.exp(0.9))


@pytest.mark.parametrize(
    "text",
    [
        "photo,leaf,area_cm2\nplant1_day0.jpg,1,1.5\nplant1_day2_h12.jpg,1,1234.5",
        "\ufeffsep=;\r\nTrial;;\r\n;;\r\nPhoto ;Leaf;Area (cm²)\r\nplant1_day0.jpg;1;1,5\r\n;;\r\n"
        "plant1_day2_h12.jpg;1,0;1.234,5\r\nTotal;2;1236\r\n",
        'Plant ID\tDate\tLeaf\tarea cm2\n01\t30/04/2025\t1\t1.5\n1\t02/05/2025 12:00\t1\t"1,234.50"',
        "plant,date,time,leaf,area_cm2\nA,4/30/25,12:00 AM,1,1.5\na ,5/2/25,12:00 PM,1,1234.5",
        "plant,day,leaf,area_cm2\na,0,1,1.5\na,0,Total,1.5\na,2.5,1,1234.5\na,2.5,sum,1234.5",
        "plant,month,day,date,leaf,area_cm2\na,4,30,2025-04-30,1,1.5\na,5,2,2025-05-02 12:00,1,1234.5",
        "photo,time,leaf,area_cm2\npot1_day0.jpg,00:00,1,1.5\npot1_day2.5.jpg,12:00,1,1234.5",
        "plant,date,leaf,area_cm2\na,45777,1,1.5\na,45779.5,1,1234.5",
        "plant,date,leaf,area_cm2\na,30-Apr-25,1,1.5\na,2025-05-02T14:00+02:00,1,1234.5",
        "photo,leaf,area_cm2,taken\npot1/b.jpg,1,1234.5,2025-05-02T20:00:00\npot1/a.jpg,1,1.5,2025-04-30T08:00:00",
        "photo,leaf,area_cm2\npot1_20250430_080000.jpg,1,1.5\npot1_2025-05-02_20-00.jpg,1,1234.5",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (only,) = series(tmp_path, text)
    found = [(frame.day, leaf.number, leaf.area_cm2) for frame in only.frames for leaf in frame.leaves]
    assert found == [(0, "1", 1.5), (2.5, "1", 1234.5)]


def test_metadata_names_photos_or_plants(tmp_path):
    leaves = "photo,leaf,area_cm2\nrun/plant03_day1.jpg,1,2\nrun/plant03_day2.jpg,1,3"
    assert series(tmp_path, leaves, metadata="Plant;Treatment\n3;None")[0].treatment == "None"
    start = datetime(2025, 3, 1)
    listed = f"File,Pot,Date\nPLANT03_DAY1,x,{start}\nC:\\run\\plant03_day2.jpg,x,{start + timedelta(7)}"
    (only,) = series(tmp_path, leaves, metadata=listed)
    assert (only.plant, [frame.day for frame in only.frames]) == ("x", [0, 7])


def test_metadata_may_leave_out_folders_or_the_ending_of_a_longer_path(tmp_path):
    leaves = "photo,leaf,area_cm2\nrun/a/1.jpg,1,2\nrun/b/1.jpg,1,3"
    for listed in ("a/1.jpg,x,1\nb/1.jpg,x,4", "D:/run/a/1,x,1\nD:/run/b/1,x,4"):
        (only,) = series(tmp_path, leaves, metadata=f"photo,plant,day\n{listed}")
        assert [frame.day for frame in only.frames] == [1, 4]


@pytest.mark.parametrize(
    ("cells", "areas"), [("123.456 1234.567", [123.456, 1234.567]), ("1.234 99", [1234, 99])]
)
def test_pixel_areas_are_whole_unless_their_column_has_fractions(tmp_path, cells, areas):
    lines = [f"a,{day},1,{cell}" for day, cell in enumerate(cells.split())]
    (only,) = series(tmp_path, "\n".join(["plant,day,leaf,area_px", *lines]))
    assert [frame.leaves[0].area_px for frame in only.frames] == areas


@pytest.mark.parametrize("area_px", [90_000, 1e12])
def test_leaves_are_followed_by_position_in_a_photo_of_any_size(tmp_path, area_px):
    leaves = [(1, 1, area_px, 19_000), (1, 2, 50_000, 900), (2, 1, 55_000, 920), (2, 2, area_px, 19_030)]
    lines = [f"plant1_day{day}.jpg,{leaf},{area},{x},{x}" for day, leaf, area, x in leaves]
    (only,) = series(tmp_path, "\n".join(["photo,leaf,area_px,centre_x_px,centre_y_px", *lines]))
    assert [leaf.identity for leaf in track(only).frames[1].leaves] == ["2", "1"]


def test_rounding_error_is_no_difference_between_treatments(tmp_path):
    """Every plant doubles, so their rates differ only in the last digit."""
    lines = [
        f"{name},{size},{day},1,{size * 2**day}"
        for name, sizes in {"control": (1, 3, 7), "dry": (110, 290, 530)}.items()
        for size in sizes
        for day in range(3)
    ]
    path = table(tmp_path, "\n".join(["treatment,plant,day,leaf,area_cm2", *lines]))
    assert analyse_growth(path, tmp_path / "out").comparisons[0].differences[0].p is None


def test_a_large_trials_report_shows_a_part_of_every_treatment(tmp_path):
    lines = [f"{plant},{'dry' if plant < 198 else 'wet'},1,1,{plant + 1}" for plant in range(200)]
    path = table(tmp_path, "\n".join(["plant,treatment,day,leaf,area_cm2", *lines]))
    report = analyse_growth(path, tmp_path / "out").report.read_text("utf-8")
    assert "120 of 200 series" in report and "199 (wet)" in report and "197 (dry)" not in report
    assert len(rows(tmp_path / "out/plant_fits.csv")) == 200


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            "photo,leaf,area_cm2\n1.jpg,1,2",
            {"metadata": "photo,plant,day\ndry/1.jpg,a,1\nwet/1.jpg,b,1"},
            r"could be any of dry/1\.jpg, wet/1\.jpg",
        ),
        (
            "photo,leaf,area_cm2\npot1_day1.jpg,1,2\npot1_day2.jpg,1,2",
            {"metadata": "photo,plant\npot1_day1.jpg,7\npot1_day2.jpg,"},
            r"which plant pot1_day2\.jpg shows\. Fill it in",
        ),
        ("plant,day,leaf,area_cm2,treatment\na,1,1,2,AA\nb,1,1,3,Aa", {}, "'AA' and 'Aa' differ only"),
        ("plant,day,leaf,area_cm2,treatment\na,1,1,2,PHYB\nb,1,1,3,phyB", {}, "differ only in capitals"),
        ("plant,date,leaf,area_cm2\na,01/02/2025,1,2", {}, "line 2: .*day or the month first"),
        ("plant;day;leaf;area_cm2\na;1;1;1,234", {}, "line 2: .*decimal mark or thousands"),
        ("plant,day,leaf,area_cm2\na,1,1,1,5", {}, "line 2 has more cells"),
        ("plant,day,leaf,area_cm2\na,1,1,big", {}, "'big' is not a number"),
        ("plant,day,leaf,area_cm2\na,1,1,-2", {}, "negative"),
        ("plant,day,leaf,area_cm2\na,1,1,2\na,1,1,3", {}, "line 3: .*listed twice"),
        ("plant,day,leaf,area_cm2\na,1,1,2\na,,1,3", {}, "line 3: nothing says when"),
        ("plant,day,leaf,area\na,1,1,2", {}, "area_cm2 or area_px"),
        ("photo,leaf,area_cm2\nday1.jpg,1,2", {}, r"which plant day1\.jpg"),
        ("photo,leaf,area_cm2\nx.jpg,1,2", {"plant": "a"}, r"when x\.jpg"),
        ("photo,leaf,area_cm2\nx.jpg,1,2", {"pattern": "{plant}_{day}"}, "does not fit"),
        (
            "photo,leaf,area_cm2\npot1_day1.jpg,1,2",
            {"metadata": "plant,treatment\n2,dry"},
            "pot1 is not in it",
        ),
        ("plant,month,day,leaf,area_cm2\na,4,30,1,2", {}, "split into month and day"),
        ("photo,leaf,area_cm2\na_4_30.jpg,1,2", {"pattern": "{plant}_{month}_{day}"}, "whole date"),
        ("photo,leaf,area_cm2\na_0830.jpg,1,2", {"pattern": "{plant}_{time}"}, "nothing says when"),
        ("plant,day,leaf,area_cm2\na,1,1,2", {"metadata": "photo,treatment\na.jpg,dry"}, "leaves name none"),
        (
            "photo,leaf,area_cm2\npot1_day1.jpg,1,2\npot1_day2.jpg,1,2",
            {"metadata": "photo,day\npot1_day1.jpg,21\npot1_day2.jpg,"},
            r"when pot1_day2\.jpg",
        ),
        ("photo,leaf,area_cm2\n", {}, "no leaves"),
        ("plant,day,leaf,area_cm2,treatment\na,1,1,2,dry\na,2,1,3,dyr", {}, "both 'dry' and 'dyr'"),
        ("", {}, "no header row"),
    ],
)
def test_unclear_tables_are_refused_with_the_cause(tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        series(tmp_path, text, **options)


@pytest.mark.parametrize("spelling", ["low n", "LOW N", "low N"])
def test_a_treatment_typed_with_other_capitals_is_the_same(tmp_path, spelling):
    found = series(tmp_path, f"plant,day,leaf,area_cm2,treatment\na,1,1,2,Low N\nb,1,1,3,{spelling}")
    assert [each.treatment for each in found] == ["Low N", "Low N"]
