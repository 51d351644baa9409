import csv
import json

import numpy as np
import pytest
import rasterio
from fakes import colour_model
from row_scenes import GSD_M, row_map, scattered

from agriseg.field.map import map_field
from agriseg.field.row_gaps import RowGaps
from agriseg.imagery.ground import pixel_grid
from agriseg.imagery.pixels import NODATA, tile
from agriseg.models.windows import Block

COLOURS = {"soil": (140, 110, 80), "crop": (40, 160, 40), "weed": (40, 160, 160)}
WEST, NORTH = 500_000, 5_600_000
SKIPS = [(0, -1, 0), (3, -4, -1), (-5, 2, 2.8), (-5, 3.4, 4.6), (7, 0.5, 2.5)]


def gaps_in(classes, block_px=300):
    gaps = RowGaps(pixel_grid(*classes.shape, GSD_M), (GSD_M, GSD_M))
    for window in tile(*classes.shape, block_px):
        gaps.add(Block(window, classes[window.slices], None, None, {}))
    return sorted(gap.length_m for gap in gaps.gaps)


@pytest.mark.parametrize(("angle", "bend_per_m"), [(0, 0), (0.8, 0), (np.pi / 2, 0), (2.6, 0.01)])
@pytest.mark.parametrize("block_px", [97, 1000])
def test_each_skip_is_counted_once_with_its_length(angle, bend_per_m, block_px):
    classes = row_map(angle=angle, bend_per_m=bend_per_m, gaps=SKIPS)
    assert gaps_in(classes, block_px) == pytest.approx([0.8, 1, 1.2, 2, 3], abs=0.12)


@pytest.mark.parametrize("middle_m", np.arange(-2, -1.75, 0.04))
def test_a_skip_on_the_border_of_two_tiles_is_counted_once(middle_m):
    assert len(gaps_in(row_map(angle=0.01, gaps=[(2, middle_m - 0.5, middle_m + 0.5)]))) == 1


def test_gaps_are_found_at_the_far_end_of_a_field_kilometres_wide():
    classes = np.pad(row_map((5, 8), gaps=[(0, -1, 1)]), ((0, 0), (70_000, 0)))
    assert gaps_in(classes, block_px=1000) == pytest.approx([2], abs=0.12)


def test_short_spaces_row_ends_and_tramlines_are_not_gaps():
    assert gaps_in(row_map(gaps=[(0, 0, 0.35), (2, 3, 99), (4, -99, 99), (-3, -3, 3)])) == []


@pytest.mark.parametrize("hidden_by", [2, NODATA])
def test_ground_that_cannot_be_seen_is_not_a_gap(hidden_by):
    classes = row_map(angle=0)
    classes[280:340, 300:360] = hidden_by
    assert gaps_in(classes) == []


@pytest.fixture
def mapped(tmp_path):
    model = colour_model(tmp_path / "rows.agriseg", COLOURS, needs_rows=True, gsd_m=GSD_M, window_px=512)

    def run(classes, crs="EPSG:32632", **options):
        transform = rasterio.Affine(GSD_M, 0, WEST, 0, -GSD_M, NORTH)
        with rasterio.open(
            tmp_path / "a.tif", "w", "GTiff", *classes.shape[::-1], 3, crs, transform, "uint8"
        ) as raster:
            raster.write(np.uint8(list(COLOURS.values()))[classes].transpose(2, 0, 1))
        (result,) = map_field(tmp_path / "a.tif", tmp_path / "out", model=model, **options).results
        return result.folder, json.loads((result.folder / "summary.json").read_text())

    return run


def plots(path, spans_m):
    def plot(west, east):
        ring = [(west, 0), (east, 0), (east, -12), (west, -12), (west, 0)]
        geometry = {"type": "Polygon", "coordinates": [np.add(ring, (WEST, NORTH)).tolist()]}
        return {"type": "Feature", "properties": {}, "geometry": geometry}

    crs = {"type": "name", "properties": {"name": "EPSG:32632"}}
    features = [plot(*span) for span in spans_m]
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}))
    return path


def test_a_map_gives_spacing_and_gaps_overall_and_per_zone(mapped, tmp_path):
    classes = np.pad(row_map(angle=0, gaps=SKIPS), ((0, 0), (0, 400)))
    folder, summary = mapped(
        classes, zones=plots(tmp_path / "plots.geojson", [(0, 7), (7, 13), (13, 14), (17, 22)])
    )
    assert summary["rows"] == {
        "found": True,
        "spacing_m": 0.5,
        "gaps": 5,
        "gaps_m": pytest.approx(8, abs=0.2),
    }
    zones = list(csv.DictReader((folder / "zones.csv").read_text().splitlines()))
    assert [zone["row_gaps"] for zone in zones] == ["2", "3", "0", ""]
    assert [float(zone["row_gaps_m"]) for zone in zones[:2]] == pytest.approx([4, 4], abs=0.15)
    assert "rows 50 cm apart" in (folder / "report.html").read_text(encoding="utf-8")


def test_without_rows_a_map_gives_vegetation_and_a_weed_prescription_is_refused(mapped, cli, tmp_path):
    classes = np.maximum(scattered((500, 600), 400), 2 * scattered((500, 600), 400, seed=1))
    folder, summary = mapped(classes)
    assert summary["rows"]["found"] is False
    assert list(summary["classes"]) == ["soil", "vegetation"]
    with rasterio.open(folder / "classes.tif") as raster:
        assert np.array_equal(raster.read(1), classes > 0)
    order = ["prescribe", folder, "--rate", 200, "--unit", "l/ha", "--cell", "2m", "--format", "geotiff"]
    status, _, error = cli(*order, "--class", "weed", "-o", tmp_path / "spray")
    assert status == 2 and "--fallow" in error
    assert cli(*order, "--fallow", "-o", tmp_path / "spray")[0] == 0


def test_a_strip_of_rows_beside_cereals_is_not_a_row_crop(mapped):
    classes = row_map((10.24, 25.6), spacing_m=0.15, width_m=0.08)
    classes[:, :256] = row_map((10.24, 5.12))
    assert mapped(classes)[1]["rows"]["found"] is False


@pytest.mark.parametrize(("shape", "crs"), [((80, 80), "EPSG:32632"), ((400, 400), None)])
def test_rows_are_not_judged_in_a_small_or_unscaled_image(mapped, shape, crs):
    _, summary = mapped(scattered(shape, 20), crs)
    assert summary["rows"] == dict.fromkeys(["found", "spacing_m", "gaps", "gaps_m"])
    assert summary["classes"]["crop"]["pixels"] > 0
    assert any("crop rows" in note for note in summary["notes"])
