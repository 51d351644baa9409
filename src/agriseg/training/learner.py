"""One step of learning: passes whose gradients add up, over all processes, and then the update."""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from agriseg.models.card import Card
from agriseg.networks.network import Network
from agriseg.scoring.confusion import count_pairs
from agriseg.training.devices import Device
from agriseg.training.feed import Pass
from agriseg.training.losses import total_loss
from agriseg.training.optimiser import make_optimisers, rate_factor
from agriseg.training.recipe import Recipe
from agriseg.training.team import Team


class Learner:
    """A network on its device, with its optimisers."""

    def __init__(self, network: Network, card: Card, recipe: Recipe, device: Device, team: Team) -> None:
        self.network = network.to(device.place, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.recipe, self.device, self.team = recipe, device, team
        self._optimisers, self._scaler = make_optimisers(network, recipe), device.loss_scaler()
        self._weights = [weight for weight in network.parameters() if weight.requires_grad]
        self._norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]
        weights = [
            recipe.background_weight if each else recipe.foreground_weight for each in card.is_background
        ]
        self._class_weights = None if set(weights) == {1} else torch.tensor(weights, device=device.place)
        self.counts_pairs = False
        self.recent_pairs: deque[NDArray[np.int64]] = deque(maxlen=20)
        """With `counts_pairs`, the latest passes' confusion matrices: progress where nothing validates."""
        self.take_leaders_weights()

    def take_leaders_weights(self) -> None:
        """Unlike processors round differently, so over many steps their weights can part."""
        self.team.take_leaders(
            [each for each in self.network.state_dict().values() if each.is_floating_point()]
        )

    def learn(self, passes: Iterable[Pass], count: int, step: int, share_done: float) -> float | None:
        """Learn from up to `count` passes. Gives the loss, or None if it was no number and so unused."""
        statistics = [buffer.clone() for buffer in self.network.buffers()]
        self.network.zero_grad()
        for norm in self._norms:  # As the weights settle, their statistics are averaged over more batches.
            norm.momentum = 0.1 * max(1 - share_done, min(1, 100 / (step + 1)), 0.1) / count
        loss, share_seen = totals = sum(
            map(self._add_gradients, passes), torch.zeros(2, device=self.device.place)
        )
        self._pool_with_team(totals)
        if self._update(share_done):
            return float(loss / share_seen)
        for buffer, before in zip(self.network.buffers(), statistics, strict=True):
            buffer.copy_(before)  # BatchNorm has already taken the batch in.
        return None

    def _add_gradients(self, one: Pass) -> Tensor:
        """Gives the pass's weighted loss, and that weight: its share of this process's crops."""
        self.device.seed(one.seed)
        batch = self.device.loaded(one.batch)
        crops = len(batch["image"])
        for norm in self._norms:
            norm.train(not self.recipe.fixed_norms)
        hooks = [norm.register_forward_pre_hook(_spare_lone_values) for norm in self._norms if crops == 1]
        with self.device.mixed_precision():
            outputs = self.network(batch["image"], batch["present"])
        for hook in hooks:
            hook.remove()
        share = crops * self.team.size / self.recipe.batch
        outputs = {name: output.float() for name, output in outputs.items()}
        loss = share * total_loss(outputs, batch, self._class_weights)
        self._scaler.scale(loss).backward()
        if self.counts_pairs:
            self._count_pairs(outputs["logits"].detach()[..., ::4, ::4], one.batch["classes"][..., ::4, ::4])
        return torch.stack([loss.detach(), loss.new_full((), share)])

    def _count_pairs(self, logits: Tensor, classes: Tensor) -> None:
        pairs = count_pairs(classes.numpy(), logits.argmax(1).byte().cpu().numpy(), logits.shape[1])
        if pairs.any():
            self.recent_pairs.append(pairs)

    def _pool_with_team(self, totals: Tensor) -> None:
        """Afterwards all hold the same gradients, so all agree on whether those are numbers."""
        if self.team.size == 1:
            return
        for weight in self._weights:
            if weight.grad is None:  # It may have one in another process.
                weight.grad = torch.zeros_like(weight)
        gradients = [weight.grad for weight in self._weights]
        statistics = [each for norm in self._norms for each in (norm.running_mean, norm.running_var)]
        self.team.average([each for each in (totals, *gradients, *statistics) if each is not None])

    def _update(self, share_done: float) -> bool:
        for optimiser in self._optimisers:
            self._scaler.unscale_(optimiser)
        self._scaler.update()
        at_once = self.device.place.type != "mps"
        size = nn.utils.clip_grad_norm_(self._weights, self.recipe.largest_gradient, foreach=at_once)
        if not size.isfinite():
            return False
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["full_rate"] * rate_factor(self.recipe, share_done)
            optimiser.step()
        return True

    def state(self) -> dict[str, Any]:
        return {
            "weights": self.network.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self._optimisers],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["weights"])
        for optimiser, saved in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)


def _spare_lone_values(norm: nn.Module, inputs: Sequence[Tensor]) -> None:
    """One crop's pooled map has no spread to normalise by, so the running statistics serve."""
    if inputs[0].numel() == inputs[0].shape[1]:
        norm.eval()
