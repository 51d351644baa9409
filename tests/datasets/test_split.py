import numpy as np
import pytest
from label_scenes import MASK, picture, save, save_raster, write

from agriseg.datasets.groups import group_by_name
from agriseg.datasets.open import open_dataset
from agriseg.datasets.split import partition, split
from agriseg.errors import InputError
from agriseg.imagery.pixels import NODATA


def photos(root, names, first_seed=0):
    for seed, name in enumerate(names, start=first_seed):
        write(root, {f"images/{name}.png": picture(seed), f"masks/{name}.png": MASK})
    return root


def names(regions):
    return {region.sample.name for region in regions}


@pytest.mark.parametrize(
    ("one", "other", "together"),
    [
        ("plant03_cam00_day01.jpg", "day9/Plant-3.png", True),
        ("plant03_day01.jpg", "plant13_day01.jpg", False),
        ("a_jpg.rf.0f3a.jpg", "a_jpg.rf.77bc.jpg", True),
        ("leaf 12.JPG", "leaf 12_flipLR_180deg.JPG", True),
        ("leaf 12.JPG", "leaf 13.JPG", False),
        ("K3F_10-20-522-532.jpg", "K3F_600-20-1112-532.jpg", True),
    ],
)
def test_names_tell_what_belongs_together(one, other, together):
    assert (group_by_name(one) == group_by_name(other)) == together


def test_a_seed_repeats_the_split_and_no_plant_lies_on_both_sides(tmp_path):
    dataset = open_dataset(photos(tmp_path, [f"plant{p}_day{d}" for p in range(10) for d in range(2)]))
    train, validation = split(dataset)
    assert (len(train), len(validation)) == (18, 2)
    assert len({region.sample.group for region in validation}) == 1
    assert split(dataset).validation == validation
    assert len({frozenset(names(split(dataset, seed=seed).validation)) for seed in range(5)}) > 1


def test_holding_out_one_of_three_plants_is_told(tmp_path):
    parts = split(open_dataset(photos(tmp_path, [f"plant{p}_day{d}" for p in range(3) for d in range(2)])))
    assert len(parts.validation) == 2
    assert "33%" in parts.notes[0]


def test_turned_copies_stay_together_whatever_their_names(tmp_path):
    for seed in range(4):
        write(tmp_path, {f"images/{seed}.png": picture(seed), f"masks/{seed}.png": MASK})
        save(tmp_path / f"images/1{seed}.jpg", np.rot90(picture(seed))[::-1], quality=85)
        save(tmp_path / f"masks/1{seed}.png", np.rot90(MASK)[::-1])
    for seed in range(3):
        validation = split(open_dataset(tmp_path), seed=seed).validation
        assert len(validation) == 2
        assert len({name[-5] for name in names(validation)}) == 1


def test_a_class_in_one_photo_stays_in_training(tmp_path):
    save(photos(tmp_path, "abcd") / "masks/c.png", np.where(MASK == 2, 3, MASK))
    for seed in range(6):
        assert "images/c.png" in names(split(open_dataset(tmp_path), seed=seed).train)


def test_own_parts_are_kept_and_copies_of_them_are_not_trained_on(tmp_path):
    photos(tmp_path / "train", "abcd")
    photos(tmp_path / "valid", "a", first_seed=3)
    photos(tmp_path / "test", "xy")
    train, validation = split(open_dataset(tmp_path))
    assert (names(train), names(validation)) == ({"train/images/c.png"}, {"valid/images/a.png"})


def test_voc_lists_are_the_split(tmp_path):
    write(photos(tmp_path, "abc"), {"ImageSets/train.txt": "a\r\nc\r\n", "ImageSets/val.txt": "b"})
    assert names(split(open_dataset(tmp_path)).validation) == {"images/b.png"}


@pytest.mark.parametrize(
    "line", ["C:\\data\\images\\day{}\\a.PNG", "images/day{0}/a.png masks/day{0}/a_gt.png", "day{}/a"]
)
def test_lists_tell_namesakes_apart_by_their_folders(tmp_path, line):
    write(photos(tmp_path, ["day1/a", "day2/a"]), {"train.txt": line.format(1), "val.txt": line.format(2)})
    assert list(map(names, split(open_dataset(tmp_path)))) == [{"images/day1/a.png"}, {"images/day2/a.png"}]


def test_one_photo_is_all_trained_on(tmp_path):
    parts = split(open_dataset(photos(tmp_path, "a")))
    assert (len(parts.train), parts.validation) == (1, [])


def test_blocks_partition_a_mosaics_labels(tmp_path):
    mask = np.tile(MASK, (24, 32))
    mask[:, :600] = NODATA
    save_raster(tmp_path / "images/field.tif", picture(shape=mask.shape))
    save_raster(tmp_path / "masks/field.tif", mask)
    train, validation = split(open_dataset(tmp_path))
    covered = np.zeros(mask.shape, int)
    for region in train + validation:
        covered[region.window.slices] += 1
        assert region.class_pixels.tolist() == np.bincount(mask[region.window.slices].ravel())[:3].tolist()
    assert (len(train), len(validation)) == (8, 1)
    assert (covered[mask != NODATA] == 1).all()
    assert not covered[:, :512].any()


def test_overlapping_tiles_share_no_ground_with_validation(tmp_path):
    for index in range(30):
        save_raster(tmp_path / f"images/{index}.tif", picture(index), west=5e5 + 3.2 * index)
        save(tmp_path / f"masks/{index}.png", MASK)
    train, validation = ({int(name[7:-4]) for name in names(part)} for part in split(open_dataset(tmp_path)))
    assert 2 <= len(validation) <= 6
    assert min(abs(one - other) for one in train for other in validation) == 2


@pytest.mark.parametrize(("share", "sizes"), [(0.1, [32, 4, 4]), (0.15, [28, 6, 6])])
def test_a_partition_deals_whole_plants_into_three_parts(tmp_path, share, sizes):
    photos(tmp_path / "train", [f"plant{p}_day{d}" for p in range(19) for d in range(2)])
    dataset = open_dataset(photos(tmp_path / "test", ["plant19_day0", "plant19_day1"], 50).parent)

    def dealt(seed):
        new = partition(dataset, validation=share, test=share, seed=seed)
        return [[(s.group, s.part) for s in part] for part in (new.samples, new.validation, new.test)]

    assert [len(part) for part in dealt(0)] == sizes
    assert len({group for part in dealt(0) for group in part}) == 20
    assert dealt(0) == dealt(0) != dealt(1)
    kept = partition(dataset, validation=0.1, test=0)
    assert (len(kept.samples), len(kept.validation), kept.test) == (34, 4, dataset.test)


def test_two_photos_cannot_make_three_parts(tmp_path):
    with pytest.raises(InputError, match="too few"):
        partition(open_dataset(photos(tmp_path, "ab")), validation=0.1, test=0.1)
