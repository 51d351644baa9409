"""What is particular to AgriFusion and MSFUnet."""

import copy

import pytest
import torch
from network_samples import FIELD, LEAF, RGB, gmac, unsettled, weightless

from agriseg.errors import InputError
from agriseg.networks.fusion import Aff
from agriseg.networks.layers import Context, ResponseNorm
from agriseg.networks.network import Task
from agriseg.networks.registry import bands_read, build_network


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(("name", "most"), [("agrifusion-lite", 1.3), ("msfunet-lite", 6)])
def test_the_lite_networks_stay_cheap(name, most):
    assert gmac(weightless(name)) < most


@pytest.mark.parametrize("name", ["agrifusion", "agrifusion-figure", "msfunet"])
@torch.no_grad()
def test_folding_changes_nothing_in_float64(name):
    plain = unsettled(name).double()
    folded = copy.deepcopy(plain)
    folded.fold()
    image = torch.randn(1, len(plain.task.bands), 32, 64, dtype=torch.float64)
    torch.testing.assert_close(folded(image), plain(image), rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("agrifusion-lite-rgb", RGB),
        ("agrifusion-lite-nir", ("nir",)),
        ("agrifusion-lite-early", FIELD.bands),
        ("agrifusion-lite-late", FIELD.bands),
        ("segformer-b1", RGB),
        ("aaformer-style", FIELD.bands),
    ],
)
def test_a_network_depends_on_exactly_the_bands_it_is_said_to_read(name, read):
    image = torch.randn(1, 4, 32, 32, requires_grad=True)
    build_network(name, FIELD).eval()(image)["logits"].sum().backward()
    felt = [band for band, gradient in zip(FIELD.bands, image.grad[0], strict=True) if gradient.any()]
    assert tuple(felt) == bands_read(name, FIELD.bands) == read


@pytest.mark.parametrize("name", ["agrifusion-lite", "msfunet-lite"])
@pytest.mark.parametrize(
    "bands", [("green", "red", "nir"), ("green", "red", "rededge", "nir"), RGB, ("nir",)]
)
def test_any_bands_train_every_weight(name, bands):
    network = build_network(name, Task(bands, ("a", "b", "c"), instances=True, target=True))
    outputs = network(torch.randn(2, len(bands), 64, 64))
    assert {key: output.shape[1:] for key, output in outputs.items()} == {
        "logits": (3, 64, 64),
        "instances": (3, 64, 64),
        "target": (1, 64, 64),
    }
    sum(output.sum() for output in outputs.values()).backward()
    assert [key for key, weight in network.named_parameters() if weight.grad is None] == []


@pytest.mark.parametrize("name", ["agrifusion-lite", "msfunet-lite"])
@torch.no_grad()
def test_lite_networks_do_not_see_distant_ground(name):
    network = unsettled(name)
    image = torch.randn(1, len(network.task.bands), 32, 1280)
    changed = image.clone()
    changed[..., 1100:] += 3
    torch.testing.assert_close(network(changed)["logits"][..., :64], network(image)["logits"][..., :64])


@torch.no_grad()
def test_the_gate_gives_all_to_visible_bands_when_there_are_no_others():
    outputs = unsettled("agrifusion-lite").predict(torch.randn(1, 4, 64, 64), torch.tensor([[1.0, 1, 1, 0]]))
    assert (outputs["gates"] == 1).all()


@torch.no_grad()
def test_aff_follows_its_equation():
    fuse = Aff(8, Context()).eval()
    visible, other = torch.randn(2, 1, 8, 4, 4)
    torch.testing.assert_close(fuse(visible, visible)[0], 2 * visible)
    for weight in fuse.parameters():
        weight.zero_()
    torch.testing.assert_close(fuse(visible, other)[0], visible + other)


@pytest.mark.parametrize(("fusion", "varies"), [("local", True), ("global", False)])
def test_only_the_local_branch_makes_the_gate_vary_by_place(fusion, varies):
    gate = Aff(32, Context(), fusion).eval()(*torch.randn(2, 1, 32, 4, 4))[1]
    assert bool(gate.std((2, 3)).max() > 1e-6) is varies


@torch.no_grad()
def test_response_norm_follows_its_equation():
    norm, x = ResponseNorm(3, Context()), torch.randn(2, 3, 5, 4)
    norm.gamma.normal_(), norm.beta.normal_()
    strength = x.norm(dim=(2, 3), keepdim=True)
    torch.testing.assert_close(
        norm(x), x + norm.gamma * x * strength / strength.mean(1, keepdim=True) + norm.beta
    )


@pytest.mark.parametrize(
    ("name", "encoder", "message"),
    [
        ("unet++", None, "Choose from: agrifusion, .*msfunet-lite"),
        ("agrifusion-nir", None, "reads none of the data's bands"),
        ("u2net", "resnet18", "Leave out --encoder"),
        ("msfunet-lite", "resnet19", "timm has no encoder"),
        ("msfunet-lite", "resnet18.typo", "timm has no encoder"),
        ("msfunet-lite", "local-dir:resnet18", "timm has no encoder"),
        ("deeplabv3", "test_vit", "cannot give this network its feature maps"),
    ],
)
def test_what_cannot_be_built_says_why(name, encoder, message):
    with pytest.raises(InputError, match=message):
        build_network(name, LEAF, encoder)
