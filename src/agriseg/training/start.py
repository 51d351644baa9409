"""The network that a run starts with: its weights, and what the card owes them."""

from collections.abc import Sequence
from pathlib import Path

from agriseg.datasets.sample import Region
from agriseg.errors import InputError
from agriseg.models.card import Card
from agriseg.models.model import Model
from agriseg.networks.network import Network, Task
from agriseg.networks.registry import Architecture, architecture_name
from agriseg.networks.weights import load_imagenet, terms_of, transfer
from agriseg.training.export import load_network
from agriseg.training.labels import has_sparse_labels, names_in


def require_same_network(earlier: Model, arch: Architecture | None, encoder: str | None) -> None:
    card = earlier.card
    if arch and (name := architecture_name(arch)) != card.architecture:
        raise InputError(f"{earlier.path}: its network is {card.architecture}, not {name}. Leave out --arch.")
    if encoder not in (None, card.encoder):
        raise InputError(f"{earlier.path}: its encoder is not {encoder}. Leave out --encoder.")


def initialise(
    network: Network,
    arch: Architecture | None,
    earlier: Model | None,
    pretrained: bool,
    files: Sequence[Path],
) -> str:
    """Give the network its starting weights, and say what they are."""
    if earlier:
        transfer(load_network(earlier, arch), network, names_in(earlier.card, network.task.classes))
        return f"{earlier.name}, from {earlier.card.initial_weights}"
    return load_imagenet(network, files) if pretrained else "random"


def owed(earlier: Model | None, initial_weights: str) -> dict[str, object]:
    """The card's fields that come with the starting weights."""
    if earlier:
        return earlier.card.model_dump(include={"credits", "terms"})
    return {"terms": terms_of(initial_weights)}


def can_teach(earlier: Card, task: Task, regions: Sequence[Region]) -> bool:
    """Whether a few outlines correct a model that already knows these classes and can read these bands."""
    return (
        has_sparse_labels(regions)
        and set(names_in(earlier, task.classes)) == set(earlier.classes)
        and set(earlier.bands) - set(earlier.optional_bands) <= set(task.bands)
    )
