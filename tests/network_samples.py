"""Networks for tests, on the task of the paper that each comes from."""

import torch
from torch.utils.flop_counter import FlopCounterMode

from agriseg.networks.network import Task
from agriseg.networks.registry import build_network

RGB = ("red", "green", "blue")
FIELD = Task((*RGB, "nir"), tuple("abcdefghi"))
LEAF = Task(RGB, ("background", "leaf"))


def task_for(name):
    return FIELD if name.startswith(("agrifusion", "segformer", "deeplab", "cmx", "aaformer")) else LEAF


def weightless(name):
    with torch.device("meta"):
        return build_network(name, task_for(name)).eval()


@torch.no_grad()
def gmac(network):
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, len(network.task.bands), 512, 512, device="meta"))
    return counter.get_total_flops() / 2e9


@torch.no_grad()
def unsettled(architecture, task=None, encoder=None):
    """A network whose norms and shares are off their neutral starting values, as after training."""
    torch.manual_seed(0)
    network = build_network(architecture, task or task_for(architecture), encoder)
    for weight in network.parameters():
        if weight.squeeze().ndim <= 1:
            weight.add_(0.1 * torch.randn_like(weight))
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    network(torch.randn(2, len(network.task.bands), 64, 64))
    return network.eval()
