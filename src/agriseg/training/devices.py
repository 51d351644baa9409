"""Where a run computes: on how many cores, on which GPU, and at what precision."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass

import cv2
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from agriseg.errors import InputError
from agriseg.jobs.batch import core_count, cores_limited_to
from agriseg.training.team import Team

CPU_PASS_BYTES = 4 * 2**30
GPU_PASS_SHARE = 0.5
"""Of the free memory. The rest is for the optimiser and the backward pass's own tensors."""


@dataclass(frozen=True)
class Device:
    """Convolutions and matrix products run in `precision`. Weights and losses always have 32 bits."""

    place: torch.device
    precision: torch.dtype = torch.float32

    @property
    def is_gpu(self) -> bool:
        return self.place.type != "cpu"

    @property
    def name(self) -> str:
        if self.place.type == "cuda":
            return torch.cuda.get_device_name(self.place)
        return "Apple GPU" if self.is_gpu else "CPU"

    @property
    def pass_bytes(self) -> float:
        """The memory that one forward pass may fill."""
        if self.place.type == "cuda":
            return GPU_PASS_SHARE * torch.cuda.mem_get_info(self.place)[0]
        return GPU_PASS_SHARE * torch.mps.recommended_max_memory() if self.is_gpu else CPU_PASS_BYTES

    def mixed_precision(self) -> AbstractContextManager[object]:
        is_plain = self.precision == torch.float32
        return nullcontext() if is_plain else torch.autocast(self.place.type, self.precision)

    def loss_scaler(self) -> torch.GradScaler:
        """Small gradients would vanish in float16. At other precisions this changes nothing."""
        return torch.GradScaler(self.place.type, 2.0**12, enabled=self.precision == torch.float16)

    def seed(self, seed: int) -> None:
        # Seeding every kind of device, at every step, is slow where there are none.
        (torch.manual_seed if self.is_gpu else torch.default_generator.manual_seed)(seed)

    def staged(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """The batch in memory that the GPU can copy from while it computes."""
        if self.place.type != "cuda":
            return batch
        with torch.cuda.device(self.place):  # A new thread starts on the first GPU.
            return {name: tensor.pin_memory() for name, tensor in batch.items()}

    def loaded(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        is_staged = self.place.type == "cuda"
        return {name: tensor.to(self.place, non_blocking=is_staged) for name, tensor in batch.items()}


def choose_device(name: str, team: Team) -> Device:
    """`auto`, `cpu`, `mps`, `cuda` or `cuda:N`. Each of a machine's processes takes a GPU of its own."""
    name = name.strip().lower()
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]{1,2})?", name):
        raise InputError(f"There is no device called {name!r}. Choose from: auto, cpu, cuda, cuda:N, mps.")
    if name == "auto":
        has_mps = torch.backends.mps.is_available() and team.size == 1
        name = "cuda" if torch.cuda.is_available() else "mps" if has_mps else "cpu"
    if name == "cpu":
        return Device(torch.device("cpu"))
    if name != "mps":
        return _cuda(int(name.partition(":")[2] or 0), team)
    if not torch.backends.mps.is_available() or team.size > 1:
        raise InputError("--device mps needs an Apple GPU and a single process. Pass --device cpu.")
    return Device(torch.device("mps"), torch.bfloat16)


def _cuda(first: int, team: Team) -> Device:
    found = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if not found:
        raise InputError(
            "--device cuda: PyTorch finds no NVIDIA GPU. Install a driver and a CUDA build of PyTorch, "
            "or pass --device cpu."
        )
    if (last := first + team.local_size - 1) >= found:
        raise InputError(
            f"This run needs cuda:{last}, but the last GPU here is cuda:{found - 1}. "
            "Choose a lower --device, start one process per GPU, or pass --device cpu."
        )
    place = torch.device("cuda", first + team.local_rank)
    torch.cuda.set_device(place)
    is_recent = torch.cuda.is_bf16_supported(including_emulation=False)
    return Device(place, torch.bfloat16 if is_recent else torch.float16)


@contextmanager
def fastest_kernels(wanted: bool = True) -> Iterator[None]:
    """Let cuDNN time its algorithms, which pays only where the same shapes come again and again."""
    before, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, wanted
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = before


@contextmanager
def threads_limited_to(count: int | None) -> Iterator[None]:
    """Every library that training uses has a pool of threads of its own."""
    with ExitStack() as undo:
        if count is not None:
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            undo.callback(cv2.setNumThreads, cv2.getNumThreads())
            undo.enter_context(cores_limited_to(count))
            undo.enter_context(threadpool_limits(core_count(), "blas"))
            torch.set_num_threads(core_count())
            cv2.setNumThreads(core_count() if count > 1 else 0)  # With Apple's thread pool, only 0 means one.
        yield
