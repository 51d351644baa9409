import re
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import rasterio
import torch
from PIL import Image
from quick_training import CARD, QUICK, quick, stop_at, tiny_network, weights_of, write_spots

import agriseg
from agriseg.datasets.open import open_dataset
from agriseg.datasets.split import split
from agriseg.networks.weights import NVIDIA_MARK, NVIDIA_TERMS
from agriseg.simulation.field_demo import write_demo_field
from agriseg.training import feed, loop, start, tiles
from agriseg.training.labels import names_in
from agriseg.training.losses import class_loss
from agriseg.training.pool import Pool


@pytest.mark.parametrize(
    ("options", "architecture"), [({}, "msfunet-lite"), ({"gsd_m": 0.02}, "agrifusion-lite")]
)
def test_it_picks_a_network_and_learns(data, options, architecture):
    result = quick(data, steps=50, **options)
    assert result.card.architecture == architecture
    assert agriseg.evaluate(result.model, data).miou > 0.85
    assert "Worst cases" in result.report.read_text("utf-8")
    assert result.log.read_text().startswith("step,seconds,loss,miou")
    assert len(result.curve) > 10 and result.curve[-1]["loss"] < result.curve[0]["loss"]


@pytest.mark.parametrize(("gsd_m", "zoom"), [(None, 1.2), (0.02, 1.2), (0.6, 1.5)])
def test_only_coarse_imagery_is_varied_more(data, gsd_m, zoom):
    assert quick(data, arch=tiny_network, steps=1, gsd_m=gsd_m, recipe=None).recipe.zoom == zoom


def test_a_killed_run_carries_on_to_the_very_same_model(data, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
    whole = quick(data, "whole", steps=5)
    with pytest.raises(SystemExit):
        quick(data, steps=5, progress=stop_at(3, SystemExit))
    assert not (data.parent / "m.agriseg").exists()
    seen = []
    resumed = quick(data, steps=5, progress=lambda task, share: seen.append(task))
    assert sum(task.startswith("Training") for task in seen) == 2
    assert resumed.model.read_bytes() == whole.model.read_bytes()
    assert not list(data.parent.glob("*.checkpoint"))


@pytest.mark.parametrize("changed", ["images", "start", "version"])
def test_a_checkpoint_is_not_used_once_what_made_it_has_changed(data, monkeypatch, changed):
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
    options = {"arch": tiny_network, "steps": 3}
    earlier = quick(data, "earlier", **options).model
    with pytest.raises(SystemExit):
        quick(data, start_from=earlier, progress=stop_at(2, SystemExit), **options)
    if changed == "start":
        quick(data, "earlier", seed=1, **options)
    elif changed == "version":
        monkeypatch.setattr("agriseg.training.checkpoint.version", lambda package: "99")
    else:
        picture = np.array(Image.open(data / "images" / "0.png"))
        Image.fromarray(picture[:, ::-1]).save(data / "images" / "0.png")
    assert "checkpoint" not in str(quick(data, start_from=earlier, **options).notes)


def test_test_images_have_no_say_in_the_model(tmp_path):
    data = write_spots(tmp_path / "data" / "train").parent
    without = quick(data, arch=tiny_network, steps=1).card
    for image in (write_spots(data / "test", 8) / "images").iterdir():
        Image.new("RGB", (64, 64), "white").save(image)
    assert quick(data, arch=tiny_network, steps=1).card == without


def test_ctrl_c_keeps_a_model(data):
    result = quick(data, arch=tiny_network, steps=1000, progress=stop_at(2, KeyboardInterrupt))
    assert (result.steps, result.interrupted) == (2, True)
    assert agriseg.load_model(result.model).card == result.card


def test_minutes_end_the_run_from_the_command_line(data, cli):
    started = time.monotonic()
    status, out, _ = cli("train", data, "-o", data.parent / "m.agriseg", "--minutes", 0.02, "--no-pretrained")
    assert (status, "Trained msfunet-lite" in out) == (0, True)
    assert time.monotonic() - started < 1.2 + 45


def test_a_batch_that_is_not_a_number_changes_nothing(data, monkeypatch):
    draw, calls = feed.draw_batch, []

    def poisoned(*arguments):
        calls.append(batch := draw(*arguments))
        return batch | {"image": batch["image"] * np.nan} if len(calls) == 2 else batch

    clean = quick(data, "clean", arch=tiny_network, steps=1)
    monkeypatch.setattr(feed, "draw_batch", poisoned)
    assert quick(data, arch=tiny_network, steps=2).model.read_bytes() == clean.model.read_bytes()


def test_a_batch_with_nothing_labelled_has_no_loss():
    logits = torch.randn(1, 3, 4, 4, requires_grad=True)
    loss = class_loss(logits, torch.full((1, 4, 4), 255, dtype=torch.uint8))
    loss.backward()
    assert (loss.item(), logits.grad.abs().max().item()) == (0, 0)


def test_fine_tuning_takes_new_classes_and_outputs(data):
    first = quick(data, "first", steps=1, card_fields={"credits": ("Somebody's data",)})
    card = quick(data, steps=1, start_from=first.model, classes=["ground", "leaf"], target=True).card
    assert (card.classes, card.credits) == (("ground", "leaf"), ("Somebody's data",))
    assert (card.initial_weights, set(card.outputs)) == ("first, from random", {"logits", "target"})


def test_data_larger_than_the_pool_takes_turns(data, monkeypatch):
    monkeypatch.setattr("agriseg.training.pool.POOL_BYTES", 2.5 * 64 * 64 * 8)
    regions = split(open_dataset(data), share=0).train
    pools = list(islice(Pool(tiles.TileReader(CARD), regions, seed=0).turns(1, 0, workers=2), 6))
    assert {len(pool.tiles) for pool in pools} == {2}
    assert len({tile.name for pool in pools for tile in pool.tiles}) == 6


def test_a_model_with_optional_bands_runs_without_them(data):
    result = quick(data, steps=1, optional_bands=["blue"], recipe=replace(QUICK["recipe"], band_dropout=1))
    assert agriseg.evaluate(result.model, data, bands=["red", "green", "-"]).images == 6


SPOIL = {
    "missing": (lambda data: data.rename(data.with_name("gone")), "no such file"),
    "truncated": (lambda data: cut_short(data / "images" / "3.png"), "3.png"),
    "wrong size": (lambda data: Image.new("L", (60, 64)).save(data / "masks" / "3.png"), "3.png"),
    "unknown value": (lambda data: Image.new("L", (64, 64), 7).save(data / "masks" / "3.png"), "7"),
}


def cut_short(path: Path):
    path.write_bytes(path.read_bytes()[:4000])


@pytest.mark.parametrize(("spoil", "cause"), SPOIL.values(), ids=SPOIL)
def test_bad_data_gets_one_message_and_leaves_nothing(data, cli, spoil, cause):
    spoil(data)
    output = data.parent / "out" / "m.agriseg"
    status, _, error = cli(
        "train", data, "-o", output, "--classes", "ground,spot", "--no-pretrained", "--steps", 1
    )
    assert (status, error.count("\n"), cause in error) == (2, 1, True)
    assert not output.parent.exists()


@pytest.mark.parametrize(
    "options",
    [
        *({"minutes": 0}, {"steps": -1}, {"minutes": 1, "steps": 1}, {"arch": "x"}),
        *({"encoder_weights": ["w"]} | other for other in ({"pretrained": False}, {"start_from": "leaf"})),
    ],
)
def test_impossible_options_are_refused_before_any_work(tmp_path, options):
    with pytest.raises(agriseg.InputError, match=r"--minutes|Choose from|Leave one out"):
        agriseg.train(tmp_path / "absent", tmp_path / "m.agriseg", **options)


def test_an_output_that_cannot_be_written_is_refused_before_training(data):
    with pytest.raises(agriseg.InputError, match="cannot write"):
        agriseg.train(data, data / "images" / "0.png" / "m.agriseg", pretrained=False)


def test_classes_match_an_earlier_model_however_they_are_spelt():
    card = agriseg.load_model("weeds").card
    assert names_in(card, ["Background", "WEED", "stone", "class_1"]) == ["soil", "weed", "stone", "crop"]


def test_labels_of_plants_alone_are_refused(data):
    with pytest.raises(agriseg.InputError, match="bare ground"):
        quick(data, steps=1, classes=["crop", "weed"])


def test_decibels_are_refused_rather_than_read_as_black(data):
    for path in list((data / "images").iterdir()):
        Image.fromarray(np.asarray(Image.open(path), np.float32)[..., 0] - 300).save(path.with_suffix(".tif"))
        path.unlink()
    with pytest.raises(agriseg.InputError, match="negative"):
        quick(data, steps=1, bands=["nir"])


def test_a_few_outlines_do_not_spoil_the_model_they_start_from(tmp_path):
    field = write_demo_field(tmp_path, 600, 600)
    with rasterio.open(field.truth) as file:
        truth, profile = file.read(1), file.profile
    sparse = np.full_like(truth, 255)
    sparse[300:340] = truth[300:340]
    with rasterio.open(tmp_path / "few.tif", "w", **profile) as file:
        file.write(sparse, 1)
    options = {"labels": tmp_path / "few.tif", "start_from": "weeds", "steps": 8}
    result = agriseg.train(field.mosaic, tmp_path / "m.agriseg", **options)
    before, after = (agriseg.evaluate(m, field.mosaic, labels=field.truth) for m in ("weeds", result.model))
    assert result.card.classes == ("soil", "crop", "weed")
    assert after.iou["soil"] > before.iou["soil"] - 0.02
    assert result.card.needs_rows and result.card.window_px == 1024


def test_a_model_corrected_on_a_crop_without_rows_does_not_go_by_them(tmp_path):
    field = write_demo_field(tmp_path, 600, 600)
    with rasterio.open(field.mosaic, "r+") as file:
        patches = file.read().reshape(file.count, 30, 20, 30, 20).transpose(1, 3, 0, 2, 4)
        shuffled = np.random.default_rng(0).permutation(patches.reshape(900, -1)).reshape(patches.shape)
        file.write(shuffled.transpose(2, 0, 3, 1, 4).reshape(file.count, 600, 600))
    with rasterio.open(field.truth, "r+") as file:
        sparse = np.full((600, 600), 255, np.uint8)
        sparse[300:340] = np.arange(600) // 200
        file.write(sparse, 1)
    options = {"labels": field.truth, "start_from": "weeds", "steps": 1}
    assert not agriseg.train(field.mosaic, tmp_path / "m.agriseg", **options).card.needs_rows


def test_without_validation_the_status_gives_the_fit(data):
    for path in data.glob("*/[2-5].png"):
        path.unlink()
    seen = []
    quick(data, arch=tiny_network, steps=30, progress=lambda task, share: seen.append(task))
    assert float(re.fullmatch(r"Training: step 30, loss [\d.]+, fit ([\d.]+)%", seen[-1])[1]) > 90


def test_a_sensor_names_the_bands(data):
    assert quick(data, arch=tiny_network, steps=1, sensor="cir").card.bands == ("red", "green", "nir")


def test_a_users_own_network_is_fine_tuned_only_with_its_code(data):
    first = quick(data, "first", arch=tiny_network, steps=1).model
    assert quick(data, arch=tiny_network, start_from=first, steps=1).card.architecture == "own:tiny_network"
    with pytest.raises(agriseg.InputError, match="pass the same function"):
        quick(data, start_from=first, steps=1)


def test_non_commercial_terms_stay_in_the_card(data, monkeypatch):
    monkeypatch.setattr(start, "load_imagenet", lambda network, files: f"mit_b1.pth ({NVIDIA_MARK})")
    card = quick(data, arch=tiny_network, steps=1, pretrained=True, card_fields={"terms": "Mine."}).card
    assert card.terms == f"{NVIDIA_TERMS} Mine."


def test_a_third_of_the_data_is_scored_first_and_then_trained_on(tmp_path):
    data = write_spots(tmp_path / "data", count=3)
    whole = quick(data, "whole", arch=tiny_network, steps=20)
    assert any("trained on too" in note for note in whole.notes)
    scored = [row for row in whole.curve if "miou" in row]
    assert scored[-1]["step"] == 8 and whole.curve[-1]["step"] == 20
    assert whole.card.scores["validation_miou"] == pytest.approx(scored[-1]["miou"])
    assert whole.log.read_text("utf-8").startswith("step,seconds,loss,miou")


def test_a_run_carries_on_after_the_validation_data_has_joined(tmp_path, monkeypatch):
    monkeypatch.setattr("agriseg.training.loop.CHECKPOINT_EVERY_S", 0)
    data = write_spots(tmp_path / "data", count=3)
    whole = quick(data, "whole", arch=tiny_network, steps=20)
    with pytest.raises(MemoryError):
        quick(data, arch=tiny_network, steps=20, progress=stop_at(14, MemoryError))
    resumed = quick(data, arch=tiny_network, steps=20)
    assert resumed.card.scores == whole.card.scores
    assert all(each.equal(weights_of(whole.model)[name]) for name, each in weights_of(resumed.model).items())
