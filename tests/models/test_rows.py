import numpy as np
import pytest
from row_scenes import GSD_M, row_map, scattered

from agriseg.models.prepare import resize
from agriseg.models.row_prior import weigh_by_rows
from agriseg.models.rows import CROP, SOIL, TILE_CELLS, WEED, find_rows

TILE_M = (5.12, 5.12)


def rows_in(plants):
    return find_rows(resize(plants.astype(np.float32), (TILE_CELLS, TILE_CELLS)))


@pytest.mark.parametrize("spacing_m", [0.3, 0.45, 0.75, 1.0, 1.5])
@pytest.mark.parametrize("angle", [0, 0.5, np.pi / 2, 2.4])
def test_thin_rows_among_weeds_give_their_spacing_and_direction(spacing_m, angle):
    rows = rows_in(row_map(TILE_M, spacing_m, angle, width_m=0.08) | scattered((256, 256), 100))
    assert rows.spacing_m == pytest.approx(spacing_m, rel=0.04)
    assert abs((rows.across * np.exp(-1j * angle)).real) < 0.04


@pytest.mark.parametrize(
    "plants",
    [
        pytest.param(np.zeros((256, 256)), id="bare"),
        pytest.param(np.ones((256, 256)), id="closed"),
        pytest.param(row_map(TILE_M, 0.5, width_m=0.48), id="nearly closed"),
        pytest.param(row_map(TILE_M, 0.15, width_m=0.06), id="cereals"),
        pytest.param(row_map(TILE_M, 20, width_m=0.5), id="one strip"),
        *(
            pytest.param(scattered((256, 256), count, seed=count), id=f"{count} weeds")
            for count in (9, 90, 900)
        ),
    ],
)
def test_other_ground_shows_no_rows(plants):
    assert rows_in(plants) is None


def revised(plants, crop_odds):
    """The classes after the rows are weighed, where the network gave every plant the same odds."""
    logits = np.stack([np.zeros(plants.shape), plants * 20.0 - 10 + crop_odds, plants * 20.0 - 10])
    return weigh_by_rows(logits.astype(np.float32), np.ones(plants.shape, bool), GSD_M).argmax(axis=0)


@pytest.mark.parametrize("crop_odds", [-1, 1])
def test_rows_settle_what_the_network_is_unsure_of(crop_odds):
    crop = row_map((10, 10)) > 0
    weeds = (scattered(crop.shape, 300) > 0) & (row_map((10, 10), width_m=0.34) == 0)
    classes = revised(crop | weeds, crop_odds)
    assert np.array_equal(classes == SOIL, ~(crop | weeds))
    assert (classes[crop] == CROP).mean() > 0.99
    assert (classes[weeds] == WEED).mean() > 0.95


def test_plants_on_a_headland_are_weeds():
    plants = row_map((10, 14), angle=0)
    plants[:, 350:] = scattered((500, 350), 400)
    classes = revised(plants, crop_odds=1)
    assert WEED not in classes[:, :300]
    assert (classes == WEED)[:, 480:].sum() > 0.99 * plants[:, 480:].sum()


@pytest.mark.parametrize("plants", [np.ones((400, 400)), scattered((60, 60), 10)], ids=["closed", "small"])
def test_the_network_decides_where_rows_could_not_be_seen(plants):
    assert WEED not in revised(plants, crop_odds=1)


def test_the_result_hardly_depends_on_where_the_window_falls():
    """Rows end in a weedy headland, and the network has no opinion."""
    plants = row_map((12, 14))
    plants[:, 380:] = 0
    plants |= scattered(plants.shape, 500)
    whole = revised(plants, crop_odds=0)
    for shift in (22, 50, 86):
        moved, within = revised(plants[shift:, shift:], crop_odds=0), whole[shift:, shift:]
        assert (moved == within)[within == WEED].mean() > 0.97


@pytest.mark.parametrize(("spacing_m", "bend_per_m"), [(0.5, 0.02), (1.4, 0)], ids=["curved", "wide"])
def test_plants_in_curved_or_wide_rows_are_crop(spacing_m, bend_per_m):
    crop = row_map((10, 10), spacing_m, bend_per_m=bend_per_m) > 0
    assert (revised(crop, crop_odds=0)[crop] == CROP).mean() > 0.98
