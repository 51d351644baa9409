"""Starting weights: ImageNet encoders, or an earlier model with other bands and classes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from agriseg.errors import InputError
from agriseg.imagery.bands import RGB
from agriseg.networks.hub import fetched
from agriseg.networks.mit import is_nvidia_mit
from agriseg.networks.network import Encoder, Network, State, invisible, visible
from agriseg.networks.own import OwnNetwork

NVIDIA_MARK = "NVIDIA MiT, non-commercial"
NVIDIA_TERMS = (
    "Non-commercial use only (research or evaluation): trained from NVIDIA's MiT weights, "
    "under the NVIDIA Source Code License for SegFormer."
)


def load_imagenet(network: Network, files: Sequence[Path] = ()) -> str:
    """Fill each encoder from the local file that fits it, else from the hub. Gives the weights' names."""
    local = {path: _read(path) for path in files}
    encoders = network.encoders()
    paths = [next((path for path in local if _fit(encoder, local[path])), None) for encoder in encoders]
    if unused := [path for path in local if path not in paths]:
        names = " or ".join(sorted({encoder.name for encoder in encoders}))
        fix = f"Give timm's model.safetensors for {names}." if names else "It has no pretrained encoder."
        raise InputError(f"{unused[0]}: these weights do not fit the network. {fix}")
    sources = []
    for encoder, path in zip(encoders, paths, strict=True):
        state = local[path] if path else _read(_download(encoder.name))
        _fill(encoder, state)
        name = path.name if path else f"timm/{encoder.name}"
        sources.append(f"{name} ({NVIDIA_MARK})" if is_nvidia_mit(state) else name)
    return ", ".join(dict.fromkeys(sources)) or ("its own" if isinstance(network, OwnNetwork) else "random")


def terms_of(initial_weights: str) -> str:
    """What the weights that `load_imagenet` named demand of a model trained from them."""
    return NVIDIA_TERMS if NVIDIA_MARK in initial_weights else ""


def _fill(encoder: Encoder, state: State) -> None:
    if not (fitted := _fit(encoder, state)):
        raise InputError(
            f"The weights of timm/{encoder.name} cannot be matched to these bands and this network. "
            "Choose another --encoder, or start from random weights with --no-pretrained."
        )
    encoder.module.load_state_dict(fitted, strict=False)


def _read(path: Path) -> State:
    try:
        if path.suffix.lower() not in (".pth", ".pt", ".bin"):
            return load_file(path)
        saved = torch.load(path, map_location="cpu", weights_only=True)  # Tensors alone: no code runs.
        return {key: x for key, x in saved.get("state_dict", saved).items() if isinstance(x, Tensor)}
    except Exception as error:  # A broken pickle may raise anything.
        raise InputError(
            f"{path}: cannot be read as a file of weights. Give a .safetensors, .pth or .bin file that holds "
            "only tensors, or download it again."
        ) from error


def _download(name: str) -> Path:
    try:
        return fetched(f"timm/{name}", "model.safetensors")
    except Exception as error:  # Whatever the network library raises, the way out is the same.
        raise InputError(
            f"The pretrained encoder timm/{name} cannot be downloaded from huggingface.co. Go online, give "
            "its model.safetensors with --encoder-weights, or start from random weights with --no-pretrained."
        ) from error


def _fit(encoder: Encoder, published: State) -> dict[str, Tensor]:
    """The published tensors in the encoder's names and shapes, or nothing if they are another network's."""
    # As a feature encoder, timm's "stages.0" is called "stages_0".
    offered = {key.replace("_", "."): tensor for key, tensor in encoder.translate(published).items()}
    fitted = {}
    for key, own in encoder.module.state_dict(keep_vars=True).items():
        if key.endswith("num_batches_tracked"):
            continue
        tensor = offered.get(key.replace("_", "."))
        if tensor is None:
            return {}
        if own is encoder.stem.weight and tensor.shape[1:2] == (len(RGB),):
            tensor = _kernels_for(encoder.bands, tensor)
        if tensor.shape != own.shape:
            return {}
        fitted[key] = tensor
    return fitted


def _kernels_for(bands: Sequence[str], colour_kernels: Tensor) -> Tensor:
    """Each band takes its colour's kernel; absent colours are shared out, so grey looks the same.

    Invisible bands that are stacked with visible ones share a copy of red's.
    """
    own = dict(zip(RGB, colour_kernels.unbind(1), strict=True))
    none = torch.zeros_like(own["red"])
    takers = visible(bands) or bands
    spare = sum((kernel for colour, kernel in own.items() if colour not in bands), none) / len(takers)
    kernels = [
        own.get(band, none) + spare if band in takers else own["red"] / len(invisible(bands))
        for band in bands
    ]
    return torch.stack(kernels, 1)


@torch.no_grad()
def transfer(earlier: Network, network: Network, classes: Sequence[str]) -> None:
    """Copy a network of the same architecture by band name. `classes` are the new ones under old names."""
    channels = replace(network.task, classes=tuple(classes)).channel_names
    old_state, own_state = earlier.state_dict(), network.state_dict()
    old_readers, own_readers = _readers(earlier), _readers(network)
    for key in own_state.keys() & old_state.keys():
        old, own = old_state[key], own_state[key]
        if key in own_readers:
            if set(old_readers[key]) & set(own_readers[key]):
                own.zero_()  # A new band starts with no say.
                _copy_by_name(old.transpose(0, 1), old_readers[key], own.transpose(0, 1), own_readers[key])
        elif key.startswith("classifier."):
            if old.shape[1:] == own.shape[1:]:
                _copy_by_name(old, earlier.task.channel_names, own, channels)
        elif old.shape == own.shape:  # Any other belongs to a stream that has changed.
            own.copy_(old)


def _readers(network: Network) -> dict[str, Sequence[str]]:
    """The bands that each first layer's weight reads."""
    readers = network.band_readers()
    return {f"{name}.weight": readers[conv] for name, conv in network.named_modules() if conv in readers}


def _copy_by_name(old: Tensor, old_names: Sequence[str], own: Tensor, own_names: Sequence[str]) -> None:
    for index, name in enumerate(own_names):
        if name in old_names:
            own[index] = old[old_names.index(name)]
