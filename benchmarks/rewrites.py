"""What each exact rewrite of a network gains in ONNX Runtime, by CPU time on one core.

python benchmarks/rewrites.py
"""

import copy
import time
import timeit
from pathlib import Path

import numpy as np
import torch

from agriseg.imagery.bands import RGB
from agriseg.models.runtime import Runtime
from agriseg.networks.msfunet import Enlarged
from agriseg.networks.network import Task
from agriseg.networks.registry import build_network
from agriseg.training.export import to_onnx

FIELD, LEAF = Task((*RGB, "nir"), tuple("abcdefghi")), Task(RGB, ("background", "leaf"))


def pointwise_first(network, wanted=True):
    for module in network.modules():
        if isinstance(module, Enlarged):
            module.first = wanted


def as_exported(network):
    network.fold()


CASES = [
    ("agrifusion", FIELD, 512, [as_exported]),
    ("msfunet", LEAF, 128, [pointwise_first, as_exported]),
    ("msfunet-lite", LEAF, 384, [pointwise_first]),
]


@torch.no_grad()
def runner(network, side, rewrite=None):
    network = copy.deepcopy(network)
    if rewrite:
        rewrite(network)
    network.fold = lambda: None  # Or export would make all the rewrites.
    runtime = Runtime(to_onnx(network), Path("ONNX"))
    image = np.random.default_rng(0).standard_normal((1, len(network.task.bands), side, side), np.float32)
    return lambda: runtime.run({"image": image}, ["logits"], threads=1)


def fastest(runs, rounds=5):
    """They take turns, so that other work on the machine slows all alike."""
    seconds = [[timeit.timeit(run, number=1, timer=time.process_time) for run in runs] for _ in range(rounds)]
    return np.min(seconds, axis=0)


def main():
    for name, task, side, rewrites in CASES:
        network = build_network(name, task).eval()
        pointwise_first(network, False)
        plain, *rewritten = fastest([runner(network, side, rewrite) for rewrite in (None, *rewrites)])
        for rewrite, seconds in zip(rewrites, rewritten, strict=True):
            times = f"{1000 * plain:.0f} to {1000 * seconds:.0f} ms"
            print(f"{name} at {side} px, {rewrite.__name__}: {times}, {plain / seconds:.2f}×", flush=True)


if __name__ == "__main__":
    main()
