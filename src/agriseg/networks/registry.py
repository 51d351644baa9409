"""Networks by name."""

from collections.abc import Callable

from agriseg.errors import InputError
from agriseg.networks.agrifusion import AgriFusion, AgriFusionLite
from agriseg.networks.msfunet import MsfUnet, MsfUnetLite
from agriseg.networks.network import Network, Task

ARCHITECTURES: dict[str, Callable[[Task], Network]] = {
    "agrifusion": AgriFusion,
    "agrifusion-lite": AgriFusionLite,
    "msfunet": MsfUnet,
    "msfunet-lite": MsfUnetLite,
}


def require_known(architecture: str) -> None:
    if architecture not in ARCHITECTURES:
        raise InputError(
            f"There is no network called {architecture!r}. Choose from: {', '.join(ARCHITECTURES)}."
        )


def build_network(architecture: str, task: Task) -> Network:
    """A network with random weights."""
    require_known(architecture)
    return ARCHITECTURES[architecture](task)
