import re

import pytest
import timm
import torch
from network_samples import RGB, weightless
from safetensors.torch import load_file, save_file

from agriseg.errors import InputError
from agriseg.networks.mit import MiT
from agriseg.networks.network import Task
from agriseg.networks.registry import build_network
from agriseg.networks.weights import load_imagenet, terms_of, transfer


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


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
    assert not terms_of(load_imagenet(network, [resnet, pvt]))
    key = "stages.0.blocks.0.mlp.fc1.weight"
    assert torch.equal(network.branches.main.body.state_dict()[key], pvt_state[key][:256])
    assert torch.equal(
        network.branches.second.body.layer4[1].conv2.weight, resnet_state["layer4.1.conv2.weight"]
    )


def test_msfunet_loads_vgg13s_first_four_stages(tmp_path):
    with torch.device("meta"):  # Its classifier is large, and not needed.
        shapes = timm.create_model("vgg13").features.state_dict(prefix="features.")
    state = {key: torch.randn(tensor.shape) for key, tensor in shapes.items()}
    save_file(state, tmp_path / "vgg.safetensors")
    network = build_network("msfunet-plain", Task(RGB, ("a", "b")))
    load_imagenet(network, [tmp_path / "vgg.safetensors"])
    assert torch.equal(network.backbone.stages[3][2].weight, state["features.17.weight"])


def test_early_fusion_starts_near_infrared_from_red(tmp_path):
    path, state = published(tmp_path, "mobilenetv4_conv_small")
    network = build_network("agrifusion-lite-early", Task((*RGB, "nir"), ("a", "b")))
    load_imagenet(network, [path])
    assert torch.equal(network.branches.main.conv_stem.weight, state["conv_stem.weight"][:, [0, 1, 2, 0]])


@pytest.mark.parametrize("encoder", ["test_resnet", "test_convnext", "test_vit"])
def test_a_timm_encoder_takes_all_its_published_weights(encoder, tmp_path):
    path, state = published(tmp_path, encoder)
    network = build_network("msfunet-lite", Task(RGB, ("a", "b")), encoder)
    load_imagenet(network, [path])
    for own in network.backbone.parameters():
        assert any(torch.equal(own, tensor) for tensor in state.values())


def nvidias_own_names(state):
    """A checkpoint of transformers, as NVIDIA's repository names it."""
    names = {
        "attention.self.query": "attn.q",
        "attention.self.sr": "attn.sr",
        "attention.self.key": "attn.kv",
    }
    names |= {"attention.self.layer_norm": "attn.norm", "attention.output.dense": "attn.proj", "dense": "fc"}
    names |= {"layer_norm_": "norm", "layer_norm": "norm", "patch_embeddings": "patch_embed"}
    renamed = {}
    for key, tensor in state.items():
        if ".key." in key:
            tensor = torch.cat([tensor, state[key.replace(".key.", ".value.")]])
        for old, new in names.items():
            key = key.replace(old, new)
        if ".value." not in key:
            renamed[re.sub(r"segformer.encoder.(\w+).(\d)", lambda m: f"{m[1]}{int(m[2]) + 1}", key)] = tensor
    return renamed


@torch.no_grad()
def test_nvidias_checkpoints_give_segformers_outputs_and_bring_their_terms(tmp_path):
    from transformers import SegformerConfig, SegformerForImageClassification

    theirs = SegformerForImageClassification(SegformerConfig(hidden_sizes=list(MiT.widths))).eval()
    for weight in theirs.parameters():
        weight.add_((0.2 if weight.ndim == 1 else 0.02) * torch.randn_like(weight))
    theirs.save_pretrained(tmp_path)
    torch.save(nvidias_own_names(load_file(tmp_path / "model.safetensors")), tmp_path / "mit_b1.pth")
    image = torch.randn(1, 3, 64, 96)
    expected = theirs.segformer(image, output_hidden_states=True, output_attentions=False).hidden_states
    for name in ("model.safetensors", "mit_b1.pth"):
        network = build_network("segformer-b1", Task(RGB, ("a", "b"))).eval()
        assert "Non-commercial" in terms_of(load_imagenet(network, [tmp_path / name]))
        for ours, their_map in zip(network.backbone(image), expected[-4:], strict=True):
            # Their last map is a list of tokens.
            ours = ours if their_map.ndim == 4 else ours.flatten(2).mT
            torch.testing.assert_close(ours, their_map, rtol=0, atol=2e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("transunet", "vit_base_r50_s16_384"),
        ("swin-unet", "swin_tiny_patch4_window7_224"),
        ("segformer-b3", "pvt_v2_b3"),
        ("msfunet-compact", "vgg16"),
    ],
)
def test_baselines_take_the_weights_that_timm_publishes(name, source, tmp_path):
    path, state = published(tmp_path, source)
    network = build_network(name, Task(RGB, ("a", "b")))
    assert load_imagenet(network, [path]) == path.name
    stem = network.encoders()[0].stem.weight
    assert any(torch.equal(stem, tensor) for tensor in state.values())


def test_another_transformers_weights_do_not_fit_mit(tmp_path):
    with pytest.raises(InputError, match=r"do not fit the network.*pvt_v2_b1"):
        load_imagenet(weightless("segformer-b1"), [published(tmp_path, "test_vit")[0]])


@pytest.mark.parametrize("name", ["broken.safetensors", "broken.pth"])
@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>"])
def test_a_broken_download_is_named(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: cannot be read"):
        load_imagenet(weightless("msfunet-lite"), [tmp_path / name])


def test_weights_that_cannot_be_had_are_never_replaced_by_random_ones(monkeypatch, tmp_path):
    def offline(*_, **__):
        raise FileNotFoundError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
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
