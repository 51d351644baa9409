import pytest
import timm
import torch
from safetensors.torch import save_file

from agriseg.errors import InputError
from agriseg.networks.network import Task
from agriseg.networks.registry import build_network
from agriseg.networks.weights import load_imagenet, transfer

RGB = ("red", "green", "blue")


def published(folder, name):
    state = timm.create_model(name, num_classes=0).state_dict()
    save_file(state, path := folder / f"{name}.safetensors")
    return path, state


def test_stems_take_each_bands_own_colour(tmp_path):
    path, state = published(tmp_path, "mobilenetv4_conv_small")
    network = build_network("agrifusion-lite", Task(("nir", "green", "red"), ("a", "b")))
    assert load_imagenet(network, [path]) == path.name
    red, green, blue = state["conv_stem.weight"].unbind(1)
    branches = network.branches
    torch.testing.assert_close(
        branches.main.conv_stem.weight, torch.stack([green, red], 1) + blue[:, None] / 2
    )
    torch.testing.assert_close(branches.second.conv_stem.weight[:, 0], red + green + blue)
    assert torch.equal(branches.main.blocks[3][0].pw_exp.conv.weight, state["blocks.3.0.pw_exp.conv.weight"])


def test_agrifusion_loads_both_published_encoders(tmp_path):
    (pvt, pvt_state), (resnet, resnet_state) = (
        published(tmp_path, name) for name in ("pvt_v2_b1", "resnet18")
    )
    network = build_network("agrifusion", Task((*RGB, "nir"), ("a", "b")))
    load_imagenet(network, [resnet, pvt])
    key = "stages.0.blocks.0.mlp.fc1.weight"
    assert torch.equal(network.branches.main.body.state_dict()[key], pvt_state[key][:256])
    assert torch.equal(
        network.branches.second.body.layer4[1].conv2.weight, resnet_state["layer4.1.conv2.weight"]
    )


def test_msfunet_loads_vgg13s_first_four_stages(tmp_path):
    features = timm.create_model("vgg13", features_only=True).state_dict()
    state = {key.replace("features_", "features."): tensor for key, tensor in features.items()}
    save_file(state, tmp_path / "vgg.safetensors")
    network = build_network("msfunet", Task(RGB, ("a", "b")))
    load_imagenet(network, [tmp_path / "vgg.safetensors"])
    assert torch.equal(network.backbone.stages[3][2].weight, state["features.17.weight"])


def test_weights_that_cannot_be_had_are_never_replaced_by_random_ones(monkeypatch, tmp_path):
    def offline(*_, **__):
        raise FileNotFoundError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    network = build_network("msfunet-lite", Task(RGB, ("a", "b")))
    with pytest.raises(InputError, match="--no-pretrained"):
        load_imagenet(network)
    save_file({"other": torch.zeros(1)}, tmp_path / "other.safetensors")
    with pytest.raises(InputError, match="do not fit"):
        load_imagenet(network, [tmp_path / "other.safetensors"])


@torch.no_grad()
def test_fine_tuning_matches_bands_and_classes_by_name():
    earlier = build_network("agrifusion-lite", Task((*RGB, "nir"), ("soil", "crop", "weed"))).eval()
    later = build_network(
        "agrifusion-lite", Task(("nir", "rededge", "green", "red"), ("weed", "stone", "soil"))
    )
    transfer(earlier, later.eval(), later.task.classes)
    red, green, nir, rededge = torch.randn(4, 1, 64, 64)
    before = earlier(torch.stack([red, green, 0 * red, nir], 1))["logits"]
    after = later(torch.stack([nir, rededge, green, red], 1))["logits"]
    torch.testing.assert_close(after[:, [0, 2]], before[:, [2, 0]])
