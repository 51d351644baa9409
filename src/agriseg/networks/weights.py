"""Starting weights: ImageNet encoders, or an earlier model with other bands and classes."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from agriseg.errors import InputError
from agriseg.imagery.bands import VISIBLE
from agriseg.networks.network import Encoder, Network

State = Mapping[str, Tensor]
COLOURS = ("red", "green", "blue")


def load_imagenet(network: Network, files: Sequence[Path] = ()) -> str:
    """Fill each encoder from the local file that fits it, else from the hub. Gives the weights' names."""
    local = {path: _read(path) for path in files}
    fitting = [
        (encoder, next((path for path, state in local.items() if _fit(encoder, state)), None))
        for encoder in network.encoders()
    ]
    for path in set(local) - {path for _, path in fitting}:
        names = " or ".join(sorted({encoder.name for encoder, _ in fitting}))
        raise InputError(
            f"{path}: these weights do not fit the network. Give timm's model.safetensors for {names}."
        )
    for encoder, found in fitting:
        state = local[found] if found else _read(_download(encoder.name))
        encoder.module.load_state_dict(_fit(encoder, state), strict=False)
    return ", ".join(dict.fromkeys(found.name if found else f"timm/{e.name}" for e, found in fitting))


def _read(path: Path) -> State:
    try:
        return load_file(path)
    except (SafetensorError, OSError) as error:
        raise InputError(
            f"{path}: cannot be read as a .safetensors file ({error}). Download it again."
        ) from error


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    with suppress(OSError):
        return Path(hf_hub_download(f"timm/{name}", "model.safetensors", local_files_only=True))
    try:
        return Path(hf_hub_download(f"timm/{name}", "model.safetensors"))
    except Exception as error:  # Whatever the network library raises, the way out is the same.
        raise InputError(
            f"The pretrained encoder timm/{name} cannot be downloaded from huggingface.co. Go online, give "
            "its model.safetensors with --encoder-weights, or start from random weights with --no-pretrained."
        ) from error


def _fit(encoder: Encoder, published: State) -> dict[str, Tensor]:
    """The published tensors in the encoder's names and shapes, or nothing if they are another network's."""
    fitted = {}
    for key, own in encoder.module.state_dict(keep_vars=True).items():
        layer, _, kind = key.rpartition(".")
        if kind == "num_batches_tracked":
            continue
        tensor = published.get(f"{encoder.renamed.get(layer, layer)}.{kind}")
        if tensor is None:
            return {}
        if own is encoder.stem.weight and tensor.shape[1:2] == (len(COLOURS),):
            tensor = _kernels_for(encoder.bands, tensor)
        elif ".mlp." in key:  # PVTv2 has twice MiT's hidden units in its first two stages.
            tensor = tensor[tuple(slice(side) for side in own.shape)]
        if tensor.shape != own.shape:
            return {}
        fitted[key] = tensor
    return fitted


def _kernels_for(bands: Sequence[str], colour_kernels: Tensor) -> Tensor:
    """Each band takes its colour's kernel; absent colours are shared out, so grey looks the same."""
    own = dict(zip(COLOURS, colour_kernels.unbind(1), strict=True))
    none = torch.zeros_like(own["red"])
    takers = [band for band in bands if band in VISIBLE] or bands
    spare = sum((kernel for colour, kernel in own.items() if colour not in bands), none) / len(takers)
    return torch.stack([own.get(band, none) + (spare if band in takers else 0) for band in bands], 1)


@torch.no_grad()
def transfer(earlier: Network, network: Network, classes: Sequence[str]) -> None:
    """Copy a network of the same architecture by band name. `classes` are the new ones under old names."""
    channels = replace(network.task, classes=tuple(classes)).channel_names
    old_state, own_state = earlier.state_dict(), network.state_dict()
    old_readers, own_readers = _readers(earlier), _readers(network)
    for key in own_state.keys() & old_state.keys():
        old, own = old_state[key], own_state[key]
        if key.startswith("classifier."):
            _copy_by_name(old, earlier.task.channel_names, own, channels)
        elif key not in own_readers:
            own.copy_(old)
        elif set(old_readers[key]) & set(own_readers[key]):
            own.zero_()  # A new band starts with no say.
            _copy_by_name(old.transpose(0, 1), old_readers[key], own.transpose(0, 1), own_readers[key])


def _readers(network: Network) -> dict[str, Sequence[str]]:
    """The bands that each first layer's weight reads."""
    readers = network.band_readers()
    return {f"{name}.weight": readers[conv] for name, conv in network.named_modules() if conv in readers}


def _copy_by_name(old: Tensor, old_names: Sequence[str], own: Tensor, own_names: Sequence[str]) -> None:
    for index, name in enumerate(own_names):
        if name in old_names:
            own[index] = old[old_names.index(name)]
