"""What every network must do. `pytest -m slow` runs those that the everyday run leaves out."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from mosaics import noise, write_mosaic
from network_samples import FIELD, RGB, gmac, unsettled, weightless
from PIL import Image

import agriseg
from agriseg.models.card import Scaling
from agriseg.models.model import Model, load_model
from agriseg.networks.network import Network, Task
from agriseg.networks.registry import ARCHITECTURES, bands_read, build_network
from agriseg.networks.weights import transfer
from agriseg.training.export import load_network, output_strides, save_network
from agriseg.training.plan import Plan, draft_card
from agriseg.training.recipe import Recipe

SIZES = {
    "agrifusion": (25_808_073, 23.51),
    "agrifusion-figure": (25_298_537, 20.57),
    "agrifusion-local": (25_632_681, 23.51),
    "agrifusion-global": (25_632_681, 23.41),
    "agrifusion-late": (25_686_665, 23.65),
    "agrifusion-early": (13_600_265, 14.00),
    "agrifusion-rgb": (13_597_129, 13.94),
    "agrifusion-nir": (11_599_561, 12.56),
    "msfunet": (58_661_902, 629.55),
    "msfunet-plain": (31_379_010, 222.75),
    "msfunet-mff": (48_596_430, 474.01),
    "msfunet-edf": (41_444_482, 378.29),
    "msfunet-compact": (28_390_274, 279.32),
    "segformer-b1": (13_679_561, 15.29),
    "segformer-b3": (47_229_385, 77.19),
    "deeplabv3": (39_635_785, 163.57),
    "deeplabv3plus": (26_679_641, 36.59),
    "cmx": (43_416_593, 31.99),
    "unet": (31_037_698, 192.69),
    "u2net": (44_023_718, 150.24),
    "transunet": (105_911_970, 168.13),
    "swin-unet": (27_175_620, 32.09),
    "cs-net": (17_899_010, 156.14),
}
"""Parameters, and GMAC at 512² px, from the papers' descriptions and the public code."""
ENCODERS = ["msfunet-lite+test_vit", "agrifusion-lite+test_convnext", "msfunet-plain+test_resnet"]
EVERYDAY = {"agrifusion", "agrifusion-lite-late", "msfunet-lite-compact", "cs-net", ENCODERS[0]}
CASES = [
    pytest.param(name, marks=() if name in EVERYDAY else pytest.mark.slow)
    for name in [*ARCHITECTURES, *ENCODERS]
]


@pytest.mark.parametrize("name", SIZES)
def test_it_has_its_published_number_of_parameters(name):
    assert sum(weight.numel() for weight in weightless(name).parameters()) == SIZES[name][0]


@pytest.mark.parametrize(
    "name",
    [
        name if name in ("agrifusion", "msfunet") else pytest.param(name, marks=pytest.mark.slow)
        for name in SIZES
    ],
)
def test_it_has_its_published_cost(name):
    assert gmac(weightless(name)) == pytest.approx(SIZES[name][1], rel=5e-4)


@dataclass
class Saved:
    network: Network
    model: Model


@pytest.fixture(scope="module", params=CASES)
def saved(request, tmp_path_factory):
    name, _, encoder = request.param.partition("+")
    task = Task(bands_read(name, FIELD.bands), ("background", "leaf", "lesion"), instances=True, target=True)
    network = unsettled(name, task, encoder or None)
    plan = Plan(name, task.bands, Scaling(kind="fixed"), 0.01, None, encoder or None)
    card = draft_card(plan, network, Recipe(crop_px=64), output_strides(network), "random")
    path = tmp_path_factory.mktemp("network") / "model.agriseg"
    save_network(path, network, card.model_copy(update={"optional_bands": task.bands[3:]}))
    yield Saved(network, load_model(path))
    path.unlink()


@torch.no_grad()
def test_its_file_computes_the_same_at_sizes_it_was_not_traced_at(saved):
    bands = saved.network.task.bands
    for size in [(32, 32), (32, 192 if saved.model.card.encoder else 96)]:
        image = torch.randn(1, len(bands), *size)
        expected = saved.network.predict(image, torch.ones(1, len(bands)))
        for name, output in saved.model.run(image[0].numpy(), bands, list(expected)).items():
            np.testing.assert_allclose(
                output, expected[name][0], atol=2e-3 * float(expected[name].abs().max())
            )


def test_its_weights_come_back_from_its_file(saved):
    for back, own in zip(
        *(n.state_dict().values() for n in (load_network(saved.model), saved.network)), strict=True
    ):
        assert torch.equal(back, own)


def test_it_maps_a_mosaic_of_several_windows(saved, tmp_path):
    mosaic = write_mosaic(tmp_path / "field.tif", noise(4, 40, 90), FIELD.bands)
    batch = agriseg.map_field(mosaic, tmp_path / "map", model=saved.model)
    assert not batch.failures
    with Image.open(tmp_path / "map" / "field" / "classes.tif") as classes:
        assert classes.size == (90, 40)


def test_it_measures_a_photo_of_any_shape(saved, tmp_path):
    Image.fromarray(noise(3, 70, 45).transpose(1, 2, 0)).save(tmp_path / "photo.png")
    if saved.network.task.bands == ("nir",):
        pytest.skip("a photo has no near-infrared")
    assert not agriseg.measure_leaves(tmp_path / "photo.png", tmp_path / "out", model=saved.model).failures
    with Image.open(tmp_path / "out" / "masks" / "photo.png") as mask:
        assert mask.size == (45, 70)


@torch.no_grad()
def test_it_can_be_fine_tuned_to_other_bands_and_classes(saved):
    card, earlier = saved.model.card, saved.network
    task = replace(earlier.task, bands=("rededge", *RGB, "nir"), classes=("leaf", "background"))
    with torch.device("meta"):
        later = build_network(card.architecture, task, card.encoder)
    transfer(earlier, later.to_empty(device="cpu"), task.classes)
    old, new = (dict(network.named_parameters()) for network in (earlier, later))
    largest = max(old, key=lambda key: old[key].numel())
    assert torch.equal(old[largest], new[largest])


def test_one_image_gives_every_output_at_its_size_and_trains_every_weight(saved):
    network = load_network(saved.model).train()
    outputs = network(torch.randn(1, len(network.task.bands), 32, 64))
    sizes = {name: tuple(output.shape) for name, output in outputs.items() if name != "side_logits"}
    assert sizes == {"logits": (1, 3, 32, 64), "instances": (1, 3, 32, 64), "target": (1, 1, 32, 64)}
    sum(output.square().mean() for output in outputs.values()).backward()
    # A timm encoder may have layers beyond the maps that are used.
    skipped = ".body." if saved.model.card.encoder else "no layer"
    weights = {key: weight for key, weight in network.named_parameters() if skipped not in key}
    assert [
        key for key, weight in weights.items() if weight.grad is None or not weight.grad.isfinite().all()
    ] == []
