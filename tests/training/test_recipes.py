import math
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from quick_training import CARD, CLASSES, QUICK, quick, stop_at, tiny_network, weights_of
from torch import nn

import agriseg
from agriseg.datasets.open import open_dataset
from agriseg.datasets.split import split
from agriseg.imagery.bands import RGB
from agriseg.imagery.pixels import Pixels
from agriseg.models.prepare import network_input
from agriseg.networks.network import Task
from agriseg.networks.registry import build_network
from agriseg.training import devices, start
from agriseg.training.colours import recolour
from agriseg.training.crops import crop_each
from agriseg.training.losses import class_loss, total_loss
from agriseg.training.optimiser import freeze_early_layers, make_optimisers, rate_factor
from agriseg.training.passes import plan_passes
from agriseg.training.pool import Rounds
from agriseg.training.recipe import RECIPES, Recipe
from agriseg.training.team import Team
from agriseg.training.tiles import TileReader

LEAF = Task(RGB, ("background", "leaf"))
CPU = devices.Device(torch.device("cpu"))


@pytest.fixture
def rounds(data):
    return Rounds(TileReader(CARD), split(open_dataset(data, classes=CLASSES), share=0).train, seed=0)


def crop_of(tile, recipe, seed):
    batch = crop_each([tile], CARD, replace(recipe, crop_px=64), np.random.default_rng(seed))
    return batch["image"][0].numpy(), batch["classes"][0].numpy()


def test_msfunets_rate_warms_up_for_three_epochs_and_falls_to_a_hundredth():
    recipe = RECIPES["msfunet"]
    rates = [recipe.learning_rate * rate_factor(recipe, share) for share in (0, 0.03, 0.515, 1)]
    assert rates == pytest.approx([1e-5, 1e-4, 5.05e-5, 1e-6])


def test_agrifusions_rate_is_constant_in_plain_adam():
    recipe = RECIPES["agrifusion"]
    (adam,) = make_optimisers(build_network(tiny_network, LEAF), recipe)
    (group,) = adam.param_groups
    assert (group["full_rate"], group["betas"], group["weight_decay"]) == (1e-3, (0.9, 0.999), 0)
    assert {rate_factor(recipe, share) for share in (0, 0.5, 0.99)} == {1}


def test_new_layers_can_learn_faster_than_the_encoder():
    network = build_network("agrifusion-lite", LEAF)
    (adam,) = make_optimisers(network, RECIPES["agrifusion-adamw"])
    rates = {weight: group["full_rate"] for group in adam.param_groups for weight in group["params"]}
    stem = network.encoders()[0].stem
    assert (rates[stem.weight], rates[network.classifier.weight]) == pytest.approx((6e-5, 6e-4))


def test_msfunet_freezes_the_first_two_stages():
    with torch.device("meta"):
        network = build_network("msfunet", LEAF)
        freeze_early_layers(network, RECIPES["msfunet"].frozen_stride)
    assert sum(weight.numel() for weight in network.parameters() if not weight.requires_grad) == 260_160


@pytest.mark.parametrize(("source", "is_frozen"), [("timm/some", True), ("random", False)])
def test_only_pretrained_layers_are_frozen(data, monkeypatch, source, is_frozen):
    networks = []
    monkeypatch.setattr(start, "load_imagenet", lambda network, files: networks.append(network) or source)
    recipe = replace(RECIPES["msfunet"], crop_px=64, batch=2)
    with pytest.raises(SystemExit):
        quick(data, steps=2, recipe=recipe, pretrained=True, progress=stop_at(1, SystemExit))
    assert (networks[0].encoders()[0].stem.weight.grad is None) == is_frozen
    assert networks[0].classifier.weight.grad.any()


def test_class_weights_give_weighted_binary_cross_entropy():
    logits, classes = torch.randn(2, 2, 4, 4), torch.randint(2, (2, 4, 4), dtype=torch.uint8)
    classes[0, 0] = 255
    known, truth = classes != 255, classes == 1
    each = F.binary_cross_entropy_with_logits(logits[:, 1] - logits[:, 0], truth.float(), reduction="none")
    dice = class_loss(logits, classes) - each[known].mean()
    weighted = total_loss({"logits": logits}, {"classes": classes}, torch.tensor([0.7, 1.5]))
    torch.testing.assert_close(weighted, (each * torch.where(truth, 1.5, 0.7))[known].mean() + dice)


def test_every_side_output_enters_the_loss():
    logits, classes = torch.randn(3, 1, 2, 4, 4), torch.randint(2, (1, 4, 4), dtype=torch.uint8)
    loss = total_loss({"logits": logits[0], "side_logits": logits[1:]}, {"classes": classes})
    torch.testing.assert_close(loss, sum(class_loss(each, classes) for each in logits))


def test_an_epoch_shows_every_image_once(rounds):
    first, second = ([rounds.tile_at(start + turn).name for turn in range(6)] for start in (0, 6))
    assert len(set(first)) == 6 and sorted(first) == sorted(second) and first != second


@pytest.mark.parametrize("recipe", [Recipe(), *RECIPES.values()])
def test_without_augmentation_a_crop_is_the_image(rounds, recipe):
    tile = rounds.tile_at(0)
    for seed in range(4):
        image, classes = crop_of(tile, recipe.without_augmentation(), seed)
        np.testing.assert_allclose(image, network_input(tile.pixels, RGB, (64, 64)), atol=1e-5)
        np.testing.assert_array_equal(classes, tile.labels.classes)


def test_agrifusion_augments_by_the_eight_symmetries_alone(rounds):
    tile = rounds.tile_at(0)
    plain = np.concatenate([network_input(tile.pixels, RGB, (64, 64)), tile.labels.classes[None]])
    symmetries = [np.rot90(side, turns, (1, 2)) for side in (plain, plain[:, ::-1]) for turns in range(4)]
    seen = set()
    for seed in range(50):
        image, classes = crop_of(tile, RECIPES["agrifusion"], seed)
        crop = np.concatenate([image, classes[None]])
        (match,) = (index for index, each in enumerate(symmetries) if np.allclose(crop, each, atol=1e-4))
        seen.add(match)
    assert len(seen) == 8


def test_labels_follow_msfunets_scaling_and_stretching(rounds):
    recipe, labelled = replace(RECIPES["msfunet"], gain=0, contrast=0, hue=0, saturation=0), []
    for seed in range(30):
        image, classes = crop_of(rounds.tile_at(seed), recipe, seed)
        labelled.append(known := classes != 255)
        assert np.mean((image[1] > image[0])[known] == classes[known]) > 0.85
    assert min(map(np.mean, labelled)) < 0.3 and max(map(np.mean, labelled)) == 1


def test_a_range_of_magnifications_may_be_given_from_either_end(rounds):
    one, other = (
        crop_each([rounds.tile_at(0)], CARD, Recipe(crop_px=64, magnification=ends), np.random.default_rng(0))
        for ends in [(0.5, 2), (2, 0.5)]
    )
    assert one["image"].equal(other["image"])


def test_hue_and_saturation_keep_brightness_and_leave_other_bands():
    values = np.random.default_rng(0).random((4, 8, 8), np.float32)
    pixels, recipe = Pixels(values, np.ones((8, 8), bool)), Recipe(hue=0.1, saturation=0.7)
    changed = recolour(pixels, (*RGB, "nir"), recipe, np.random.default_rng(0)).values
    np.testing.assert_allclose(changed[:3].max(0), values[:3].max(0), atol=1e-5)
    assert np.array_equal(changed[3], values[3]) and np.abs(changed - values).max() > 0.05


def test_a_named_recipe_runs_its_epochs_on_crops_that_fit(data, monkeypatch):
    monkeypatch.setitem(RECIPES, "msfunet", replace(RECIPES["msfunet"], epochs=3))
    result = quick(data, arch=tiny_network, recipe="msfunet", augment=False)
    assert (result.steps, result.recipe.crop_px, result.recipe.flips) == (math.ceil(3 * 5 / 8), 64, False)
    assert result.curve[-1]["step"] == result.steps


def test_a_batch_is_cut_into_passes_that_fit_the_memory(monkeypatch):
    network = build_network(lambda task: nn.Sequential(nn.Conv2d(3, 2, 1)), LEAF)
    monkeypatch.setattr(devices, "CPU_PASS_BYTES", 4.5 * 3 * 128**2 * 4)  # It keeps its input alone.
    passes = plan_passes(network, Recipe(crop_px=128, batch=10), CPU, Team())
    assert passes == [range(4), range(4, 7), range(7, 10)]


def test_accumulated_passes_learn_as_the_whole_batch_does(data):
    for kind in ("images", "masks"):  # With one picture throughout, Dice is the same for every part.
        for other in sorted((data / kind).iterdir())[1:]:
            other.unlink()
    recipe = replace(QUICK["recipe"], batch=5).without_augmentation()
    whole, parts = (
        quick(data, f"m{most}", arch=tiny_network, steps=3, recipe=replace(recipe, crops_per_pass=most))
        for most in (5, 2)
    )
    assert whole.curve[-1]["loss"] == pytest.approx(parts.curve[-1]["loss"], rel=1e-4)
    torch.testing.assert_close(*(weights_of(each.model)["module.0.weight"] for each in (whole, parts)))


def test_a_pooled_batch_norm_trains_on_one_crop_at_a_time(data):
    class Pooling(nn.Module):
        def __init__(self, task):
            super().__init__()
            self.norm, self.head = nn.BatchNorm2d(3), nn.Conv2d(3, 2, 1)

        def forward(self, image):
            return self.head(image + self.norm(image.mean((2, 3), keepdim=True)))

    result = quick(data, arch=Pooling, steps=1, recipe=replace(QUICK["recipe"], crops_per_pass=1))
    assert weights_of(result.model)["module.norm.weight"].ne(1).all()


def test_the_clock_cuts_a_huge_batch_short(data):
    recipe = replace(QUICK["recipe"], batch=10**5, crops_per_pass=2)
    result = quick(data, arch=tiny_network, minutes=0.001, recipe=recipe)
    assert result.steps == 1 and 0.3 < result.curve[-1]["loss"] < 5


def test_an_unknown_recipe_lists_the_known(tmp_path):
    with pytest.raises(agriseg.InputError, match="Choose from: agrifusion"):
        agriseg.train(tmp_path / "absent", tmp_path / "m.agriseg", recipe="unet")


@pytest.mark.parametrize(
    "setting",
    [
        {"batch": 0},
        {"photo_side_px": 0},
        {"learning_rate": -1},
        {"blur_share": 10},
        {"magnification": (0, 2)},
        {"square_decay": 1},
        {"zoom": float("inf")},
    ],
)
def test_an_impossible_setting_is_named(setting):
    with pytest.raises(agriseg.InputError, match=f"{next(iter(setting))} must be"):
        Recipe(**setting)
