"""Optimisers and the learning-rate schedule."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from agriseg.networks.network import Network
from agriseg.training.recipe import Recipe

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
"""The polynomial of Jordan et al. (2024), which drives every singular value to about 1."""


class Muon(torch.optim.Optimizer):
    """Momentum whose update is orthogonalised. torch's own takes no convolutions, and works in bfloat16."""

    def __init__(self, parameters: Iterable[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        alike: dict[torch.Size, list[tuple[Tensor, Tensor]]] = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                velocity.lerp_(weight.grad, 1 - MOMENTUM)
                alike[weight.shape].append((weight, weight.grad.lerp(velocity, MOMENTUM).flatten(1)))
        for pairs in alike.values():
            updates = _orthogonal(torch.stack([update for _, update in pairs]))
            as_large_as_adams = 0.2 * max(updates.shape[1:]) ** 0.5
            for (weight, _), update in zip(pairs, updates, strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * as_large_as_adams)


def _orthogonal(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    a, b, c = NEWTON_SCHULZ
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-7)
    for _ in range(4):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x  # type: ignore[no-any-return]


def make_optimisers(network: Network, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Muon for the hidden convolutions, if the recipe orthogonalises, and AdamW for the rest."""
    ends = {network.classifier, *network.band_readers()}
    hidden = [
        module.get_parameter("weight")
        for module in network.modules()
        if recipe.orthogonalise
        and isinstance(module, nn.Conv2d)
        and module.groups == 1
        and module not in ends
    ]
    rest = [weight for weight in network.parameters() if not any(weight is other for other in hidden)]
    rate, decay = recipe.learning_rate, recipe.weight_decay
    adam = torch.optim.AdamW(rest, rate, betas=(0.9, 0.99), weight_decay=decay, fused=True)
    return [adam, Muon(hidden, rate, decay)] if hidden else [adam]


def learning_rate(recipe: Recipe, share_done: float) -> float:
    """A short warm-up, then straight down to nothing."""
    rising = 0.05 + share_done / recipe.warm_up_share
    return recipe.learning_rate * max(0.0, min(rising, 1 - share_done))
