import copy

import numpy as np
import onnx
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from agriseg.errors import InputError
from agriseg.models.card import Card, Scaling
from agriseg.models.model import Model
from agriseg.networks.agrifusion import Aff
from agriseg.networks.layers import Context, ResponseNorm
from agriseg.networks.network import Task
from agriseg.networks.registry import ARCHITECTURES, build_network
from agriseg.training.export import output_strides, to_onnx

RGB = ("red", "green", "blue")
FIELD = Task((*RGB, "nir"), tuple("abcdefghi"))
LEAF = Task(RGB, ("background", "leaf"))


def task_for(name):
    return FIELD if name.startswith("agrifusion") else LEAF


def unsettled(name, task=None):
    """A network whose norms and shares are off their neutral starting values, as after training."""
    torch.manual_seed(0)
    network = build_network(name, task or task_for(name))
    with torch.no_grad():
        for weight in network.parameters():
            if weight.squeeze().ndim <= 1:
                weight.add_(0.1 * torch.randn_like(weight))
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
        network(torch.randn(2, len(network.task.bands), 64, 64))
    return network.eval()


def gmac(network):
    with FlopCounterMode(display=False) as counter:
        network.to("meta").eval()(torch.zeros(1, len(network.task.bands), 512, 512, device="meta"))
    return counter.get_total_flops() / 2e9


@pytest.mark.parametrize(
    ("name", "parameters", "cost"), [("agrifusion", 25_808_073, 23.51), ("msfunet", 58_661_902, 629.55)]
)
def test_the_papers_networks_have_their_exact_size(name, parameters, cost):
    network = build_network(name, task_for(name))
    assert sum(weight.numel() for weight in network.parameters()) == parameters
    assert gmac(network) == pytest.approx(cost, abs=0.01)


@pytest.mark.parametrize(("name", "most"), [("agrifusion-lite", 1.3), ("msfunet-lite", 6)])
def test_the_lite_networks_stay_cheap(name, most):
    assert gmac(build_network(name, task_for(name))) < most


@pytest.mark.parametrize("name", ["agrifusion", "msfunet"])
@torch.no_grad()
def test_folding_changes_nothing_in_float64(name):
    plain = unsettled(name).double()
    folded = copy.deepcopy(plain)
    folded.fold()
    image = torch.randn(1, len(plain.task.bands), 32, 64, dtype=torch.float64)
    torch.testing.assert_close(folded(image), plain(image), rtol=0, atol=1e-6)


@pytest.mark.parametrize("name", ARCHITECTURES)
@torch.no_grad()
def test_onnx_runtime_agrees_with_torch_at_several_sizes(name, tmp_path):
    network = unsettled(name)
    task, graph = network.task, to_onnx(network)
    assert "BatchNormalization" not in {node.op_type for node in onnx.load_from_string(graph).graph.node}
    card = Card(
        architecture=name,
        initial_weights="random",
        bands=task.bands,
        scaling=Scaling(kind="fixed"),
        classes=task.classes,
        background=(),
        window_px=128,
        margin_px=0,
        size_multiple=network.size_multiple,
        outputs=output_strides(network),
    )
    model = Model(tmp_path, name, card, graph)
    for size in [(32, 32), (64, 96), (160, 32)]:
        image = torch.randn(1, len(task.bands), *size)
        expected = network.predict(image, torch.ones(1, len(task.bands)))["logits"][0].numpy()
        logits = model.run(image[0].numpy(), task.bands, alone=False)["logits"]
        assert (logits.argmax(0) == expected.argmax(0)).mean() >= 0.999
        np.testing.assert_allclose(logits, expected, atol=2e-3 * np.abs(expected).max())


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


@torch.no_grad()
def test_response_norm_follows_its_equation():
    norm, x = ResponseNorm(3, Context()), torch.randn(2, 3, 5, 4)
    norm.gamma.normal_(), norm.beta.normal_()
    strength = x.norm(dim=(2, 3), keepdim=True)
    torch.testing.assert_close(
        norm(x), x + norm.gamma * x * strength / strength.mean(1, keepdim=True) + norm.beta
    )


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(InputError, match="msfunet-lite"):
        build_network("unet++", LEAF)
