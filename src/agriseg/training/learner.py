"""One step of learning: passes whose gradients add up, over all processes, and then the update."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from agriseg.models.card import Card
from agriseg.networks.network import Network, resize_like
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
        self._set_norms(count, step, share_done)
        totals = torch.zeros(2, device=self.device.place)
        for one in passes:
            totals += self._add_gradients(one)
        self._pool_with_team(totals)
        if self._update(share_done):
            return float(totals[0] / totals[1])
        for buffer, before in zip(self.network.buffers(), statistics, strict=True):
            buffer.copy_(before)  # BatchNorm has already taken the batch in.
        return None

    def _set_norms(self, passes: int, step: int, share_done: float) -> None:
        """As the weights settle, their statistics are averaged over more batches, and then may be fixed."""
        fixed_from = 1 - self.recipe.fixed_norm_share
        unsettled = 1 - share_done / max(fixed_from, 1e-9)
        for norm in self._norms:
            norm.train(share_done < fixed_from)
            norm.momentum = 0.1 * max(unsettled, min(1, 100 / (step + 1)), 0.1) / passes

    def _add_gradients(self, one: Pass) -> Tensor:
        """Gives the pass's weighted loss, and that weight: its share of this process's crops."""
        self.device.seed(one.seed)
        batch = self.device.loaded(one.batch)
        crops = len(batch["image"])
        with self.device.mixed_precision(), _sparing_lone_values(self._norms if crops == 1 else ()):
            outputs = self.network.predict(batch["image"], batch["present"])
        share = crops * self.team.size / self.recipe.batch
        loss = share * total_loss(outputs, batch, self._class_weights)
        self._scaler.scale(loss).backward()
        if self.counts_pairs:
            self._count_pairs(outputs["logits"].detach().float(), one.batch["classes"][..., 2::4, 2::4])
        return torch.stack([loss.detach(), loss.new_full((), share)])

    def _count_pairs(self, logits: Tensor, classes: Tensor) -> None:
        predicted = resize_like(logits, classes).argmax(1).byte().cpu()
        pairs = count_pairs(classes.numpy(), predicted.numpy(), logits.shape[1])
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


@contextmanager
def _sparing_lone_values(norms: Sequence[nn.Module]) -> Iterator[None]:
    """One crop's pooled map has no spread to normalise by, so the running statistics serve."""

    def spare(norm: nn.Module, inputs: Sequence[Tensor]) -> None:
        if inputs[0].numel() == inputs[0].shape[1]:
            undo.callback(norm.train, norm.training)
            norm.eval()

    with ExitStack() as undo:
        for norm in norms:
            undo.enter_context(norm.register_forward_pre_hook(spare))
        yield
