"""The processes that torchrun starts for one run. A plain run is a team of one, for which all is free."""

import atexit
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as distributed
from torch import Tensor

from agriseg.errors import InputError


@dataclass(frozen=True)
class Team:
    """Every process must make the same calls in the same order. `local_` counts within one machine."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1

    @classmethod
    def from_environment(cls) -> Team:
        if "TORCHELASTIC_RUN_ID" not in os.environ:
            return cls()
        return cls(
            *(int(os.environ[name]) for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"))
        )

    @property
    def leads(self) -> bool:
        """Only the leader writes and shows anything."""
        return self.rank == 0

    def connect(self, place: torch.device) -> None:
        if self.size > 1 and not distributed.is_initialized():
            is_nccl = place.type == "cuda" and distributed.is_nccl_available()
            distributed.init_process_group("cpu:gloo,cuda:nccl" if is_nccl else "gloo")
            atexit.register(distributed.destroy_process_group)

    def gather[Value](self, value: Value) -> list[Value]:
        """Every process's value, by rank."""
        values: list[Any] = [value] * self.size
        self._exchange(lambda: distributed.all_gather_object(values, value))
        return values

    def leaders[Value](self, value: Value) -> Value:
        """The leader's value."""
        values = [value]
        self._exchange(lambda: distributed.broadcast_object_list(values, 0))
        return values[0]

    def largest(self, *numbers: float) -> list[float]:
        if self.size == 1:
            return list(numbers)
        own = torch.tensor(numbers, dtype=torch.float64)
        self._exchange(lambda: distributed.all_reduce(own, distributed.ReduceOp.MAX))
        return own.tolist()

    def average(self, tensors: Sequence[Tensor]) -> None:
        self._as_one_message(tensors, lambda flat: distributed.all_reduce(flat.div_(self.size)))

    def take_leaders(self, tensors: Sequence[Tensor]) -> None:
        self._as_one_message(tensors, lambda flat: distributed.broadcast(flat, 0))

    @torch.no_grad()
    def _as_one_message(self, tensors: Sequence[Tensor], change: Callable[[Tensor], object]) -> None:
        if self.size > 1:
            flat = torch.cat([tensor.reshape(-1) for tensor in tensors])
            self._exchange(lambda: change(flat))
            for tensor, part in zip(tensors, flat.split([each.numel() for each in tensors]), strict=True):
                tensor.copy_(part.view(tensor.shape))

    def _exchange(self, call: Callable[[], object]) -> None:
        try:
            if self.size > 1:
                call()
        except RuntimeError as error:
            raise InputError(
                f"Process {self.rank} lost the others ({str(error).splitlines()[0]:.200}). "
                "The same command carries on from the last checkpoint."
            ) from error
