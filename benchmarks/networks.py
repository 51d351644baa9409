"""Time the full-size networks on one 512² tile: as exported, against unfolded in eager PyTorch.

python benchmarks/networks.py
"""

import timeit
from pathlib import Path

import torch
from arithmetic import folded_macs_per_pixel, share_of_limit

from agriseg.imagery.bands import RGB
from agriseg.models.card import Scaling
from agriseg.models.model import Model
from agriseg.models.scores import enlarge
from agriseg.networks.network import Task
from agriseg.networks.registry import build_network
from agriseg.training.export import output_strides, to_onnx
from agriseg.training.plan import Plan, draft_card
from agriseg.training.recipe import Recipe

FIELD, LEAF = Task((*RGB, "nir"), tuple("abcdefghi")), Task(RGB, ("background", "leaf"))
NETWORKS = {
    "agrifusion": (FIELD, 8),
    "msfunet": (LEAF, 2),
    "agrifusion-lite": (FIELD, 8),
    "msfunet-lite": (LEAF, 8),
}


@torch.no_grad()
def compare(name, task, repeats):
    """The best seconds of each, both ending in logits at the input's size, and the multiply-adds."""
    network = build_network(name, task).eval()
    plan = Plan(name, task.bands, Scaling(kind="fixed"), None, None)
    card = draft_card(plan, network, Recipe(crop_px=512), output_strides(network), "random")
    model = Model(Path(name), name, card, to_onnx(network))
    image, size = torch.randn(1, len(task.bands), 512, 512), (512, 512)

    def exported():
        logits = model.run(image[0].numpy(), task.bands)["logits"]
        return [enlarge(plane, card.outputs["logits"], size, size) for plane in logits]

    seconds = [
        min(timeit.repeat(run, number=1, repeat=repeats)) for run in (exported, lambda: network(image))
    ]
    return *seconds, 512**2 * folded_macs_per_pixel(network)


def main(names=tuple(NETWORKS)):
    print(
        "| Network, one 512² tile | agriseg | Eager PyTorch | Ratio | Of the limit |\n|---|---|---|---|---|"
    )
    for name in names:
        ours, eager, macs = compare(name, *NETWORKS[name])
        print(
            f"| {name} | {1000 * ours:,.0f} ms | {1000 * eager:,.0f} ms | {eager / ours:.2f}× "
            f"| {share_of_limit(macs, ours)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
