"""Networks by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from agriseg.errors import InputError
from agriseg.networks import agrifusion, msfunet
from agriseg.networks.any_encoder import require_timm_name
from agriseg.networks.baselines.cmx import Cmx
from agriseg.networks.baselines.cs_net import CsNet
from agriseg.networks.baselines.deeplab import DeepLab
from agriseg.networks.baselines.parts import visible_if_any
from agriseg.networks.baselines.segformer import SegFormer
from agriseg.networks.baselines.swin_unet import SwinUnet
from agriseg.networks.baselines.transunet import TransUnet
from agriseg.networks.baselines.u2net import U2Net
from agriseg.networks.baselines.unet import CuduStyle, Unet
from agriseg.networks.network import Network, Task
from agriseg.networks.own import Factory, OwnNetwork, name_of

Architecture = str | Factory
"""A name from `ARCHITECTURES`, or a function from a `Task` to a user's own module."""


@dataclass(frozen=True)
class Entry:
    build: Callable[..., Network]
    """From a task and, if it `takes_encoder`, an optional timm name."""
    reads: Callable[[Sequence[str]], Sequence[str]] = tuple
    takes_encoder: bool = True


def _with_suffix(name: str, variant: str) -> str:
    return name if variant == "full" else f"{name}-{variant}"


def _agrifusions(name: str, network: Callable[..., Network]) -> dict[str, Entry]:
    return {
        _with_suffix(name, suffix): Entry(partial(network, variant=variant), variant.reads)
        for suffix, variant in agrifusion.VARIANTS.items()
    }


def _msfunets(name: str, network: Callable[..., Network]) -> dict[str, Entry]:
    return {
        _with_suffix(name, suffix): Entry(partial(network, variant=variant))
        for suffix, variant in msfunet.VARIANTS.items()
    }


ARCHITECTURES: dict[str, Entry] = {
    **_agrifusions("agrifusion", agrifusion.AgriFusion),
    **_agrifusions("agrifusion-lite", agrifusion.AgriFusionLite),
    **_msfunets("msfunet", msfunet.MsfUnet),
    **_msfunets("msfunet-lite", msfunet.MsfUnetLite),
    "segformer-b1": Entry(partial(SegFormer, size="b1", embedding=256), visible_if_any),
    "segformer-b3": Entry(partial(SegFormer, size="b3", embedding=768), visible_if_any),
    "deeplabv3": Entry(partial(DeepLab, plus=False), visible_if_any),
    "deeplabv3plus": Entry(partial(DeepLab, plus=True), visible_if_any),
    "cmx": Entry(Cmx, takes_encoder=False),
    "aaformer-style": Entry(partial(SegFormer, size="b1", embedding=256, aaformer=True)),
    "unet": Entry(Unet),
    "u2net": Entry(U2Net, takes_encoder=False),
    "transunet": Entry(TransUnet, takes_encoder=False),
    "swin-unet": Entry(SwinUnet, takes_encoder=False),
    "cudu-style": Entry(CuduStyle),
    "cs-net": Entry(CsNet, takes_encoder=False),
}


def architecture_name(architecture: Architecture) -> str:
    return architecture if isinstance(architecture, str) else name_of(architecture)


def require_known(architecture: Architecture, encoder: str | None = None) -> None:
    if isinstance(architecture, str) and architecture not in ARCHITECTURES:
        raise InputError(
            f"There is no network called {architecture!r}. Choose from: {', '.join(ARCHITECTURES)}."
        )
    if encoder is None:
        return
    if not isinstance(architecture, str) or not ARCHITECTURES[architecture].takes_encoder:
        raise InputError(f"{architecture_name(architecture)} keeps its own encoder. Leave out --encoder.")
    require_timm_name(encoder)


def bands_read(architecture: Architecture, bands: Sequence[str]) -> tuple[str, ...]:
    """Those of `bands` that the network looks at, and so all that its model needs."""
    require_known(architecture)
    read = tuple(ARCHITECTURES[architecture].reads(bands) if isinstance(architecture, str) else bands)
    if not read:
        raise InputError(
            f"{architecture_name(architecture)} reads none of the data's bands ({', '.join(bands)}). "
            "Name them with --bands, or choose another --arch."
        )
    return read


def build_network(architecture: Architecture, task: Task, encoder: str | None = None) -> Network:
    """A network with random weights. `encoder` is a timm name, in place of the main encoder."""
    require_known(architecture, encoder)
    if not isinstance(architecture, str):
        return OwnNetwork(task, architecture)
    bands_read(architecture, task.bands)
    build = ARCHITECTURES[architecture].build
    return build(task, encoder) if encoder else build(task)
