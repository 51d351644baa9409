"""The network that a run starts with: its shape, its weights, and what the card owes them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from agriseg.datasets.sample import Region
from agriseg.errors import InputError
from agriseg.models.card import Card
from agriseg.models.model import Model
from agriseg.networks.network import Network, Task
from agriseg.networks.own import OWN_PREFIX
from agriseg.networks.registry import (
    Architecture,
    architecture_name,
    bands_read,
    build_network,
    require_known,
)
from agriseg.networks.weights import load_imagenet, terms_of, transfer
from agriseg.training.export import load_network, require_exportable
from agriseg.training.labels import has_sparse_labels, names_in
from agriseg.training.plan import Plan


@dataclass(frozen=True)
class Start:
    """What the caller says about the network. Without `arch` or `earlier`, the data decides."""

    arch: Architecture | None
    encoder: str | None
    earlier: Model | None
    pretrained: bool
    weight_files: Sequence[Path]

    def require_possible(self) -> None:
        if self.weight_files and (self.earlier or not self.pretrained):
            other = "--from" if self.earlier else "--no-pretrained"
            raise InputError(f"--encoder-weights and {other} both say what to start from. Leave one out.")
        if self.earlier is None:
            require_known(self.arch or "agrifusion-lite", self.encoder)
            return
        path, card = self.earlier.path, self.earlier.card
        if self.arch and (name := architecture_name(self.arch)) != card.architecture:
            raise InputError(f"{path}: its network is {card.architecture}, not {name}. Leave out --arch.")
        if self.arch is None and card.architecture.startswith(OWN_PREFIX):
            load_network(self.earlier)  # Its error says how to go on.
        if self.encoder not in (None, card.encoder):
            raise InputError(f"{path}: its encoder is not {self.encoder}. Leave out --encoder.")

    def applied_to(self, plan: Plan) -> Plan:
        arch = self.arch or plan.architecture
        encoder = self.earlier.card.encoder if self.earlier else self.encoder
        return replace(
            plan, architecture=architecture_name(arch), bands=bands_read(arch, plan.bands), encoder=encoder
        )

    def build(self, plan: Plan, task: Task, seed: int) -> tuple[Network, str]:
        """The network with its starting weights, and what those are."""
        torch.default_generator.manual_seed(seed)
        network = build_network(self.arch or plan.architecture, task, plan.encoder)
        if self.earlier:
            known_as = names_in(self.earlier.card, task.classes)
            transfer(load_network(self.earlier, self.arch), network, known_as)
            return network, f"{self.earlier.name}, from {self.earlier.card.initial_weights}"
        source = load_imagenet(network, self.weight_files) if self.pretrained else "random"
        if callable(self.arch) or self.encoder:
            require_exportable(network)
        return network, source

    def finished_card(self, draft: Card, fields: dict[str, object]) -> Card:
        """The card with an earlier model's credits and the caller's `fields`. The weights' terms stay."""
        inherited = self.earlier.card.model_dump(include={"credits", "terms"}) if self.earlier else {}
        card = Card.model_validate(draft.model_dump() | inherited | fields)
        owed = terms_of(draft.initial_weights)
        if owed in card.terms:
            return card
        return card.model_copy(update={"terms": f"{owed} {card.terms}".strip()})

    def teacher(self, task: Task, regions: Sequence[Region]) -> Model | None:
        """The earlier model, if a few outlines correct it, and it knows these classes and bands."""
        if self.earlier is None:
            return None
        card = self.earlier.card
        can_teach = (
            has_sparse_labels(regions)
            and set(names_in(card, task.classes)) == set(card.classes)
            and set(card.bands) - set(card.optional_bands) <= set(task.bands)
        )
        return self.earlier if can_teach else None
