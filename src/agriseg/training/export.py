"""Between a PyTorch network and a model file."""

import copy
import io
import warnings
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from agriseg.errors import InputError
from agriseg.models.card import Card, Scaling
from agriseg.models.file import WEIGHTS, damaged, read_member, write_model
from agriseg.models.model import Model
from agriseg.networks.network import Network, Task
from agriseg.networks.own import OWN_PREFIX
from agriseg.networks.registry import Architecture, build_network

TRACE_PX = 64
OPSET = 17
"""The newest that QGIS Deepness is sure to run."""


class _Exported(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor, present: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.network.predict(image, present).values())


def _example(network: Network) -> tuple[Tensor, Tensor]:
    bands = len(network.task.bands)
    return torch.zeros(1, bands, TRACE_PX, TRACE_PX), torch.ones(1, bands)


@torch.no_grad()
def output_strides(network: Network) -> dict[str, int]:
    outputs = network.eval().predict(*_example(network))
    return {name: TRACE_PX // output.shape[-1] for name, output in outputs.items()}


@torch.no_grad()
def macs_per_pixel(network: Network) -> float:
    with FlopCounterMode(display=False) as counter:
        network.eval().predict(*_example(network))
    return float(counter.get_total_flops() / 2 / TRACE_PX**2)


def to_onnx(network: Network) -> bytes:
    """The folded network, for any input size. The exporter folds BatchNorm into the convolutions."""
    folded = copy.deepcopy(network).to(memory_format=torch.contiguous_format).eval()
    folded.fold()
    outputs = list(output_strides(folded))
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        # Tracing takes a second or two, where the newer exporter takes much of a short run's time.
        torch.onnx.export(
            _Exported(folded).eval(),
            _example(network),
            graph,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=["image", "present"],
            output_names=outputs,
            dynamic_axes={name: {2: f"{name}_rows", 3: f"{name}_columns"} for name in ["image", *outputs]},
        )
    return graph.getvalue()


@torch.no_grad()
def require_exportable(network: Network) -> None:
    """Refuse, before it trains, a network whose ONNX form would fail or be wrong at another size."""
    task = network.task
    size = (TRACE_PX + 32, network.crop_px + 32)  # Wider than the tiles of an encoder that has them.
    image = torch.randn(1, len(task.bands), *size, generator=torch.Generator().manual_seed(0))
    try:
        card = Card(
            architecture="",
            initial_weights="",
            bands=task.bands,
            scaling=Scaling(kind="fixed"),
            classes=task.classes,
            background=(),
            window_px=TRACE_PX,
            margin_px=0,
            size_multiple=network.size_multiple,
            outputs=output_strides(network),
        )
        expected = network.predict(image, torch.ones(image.shape[:2]))["logits"][0].numpy()
        exported = Model(Path("ONNX"), "", card, to_onnx(network)).run(
            image[0].numpy(), task.bands, alone=False
        )
    except Exception as error:  # The code is the user's or timm's, and may raise anything.
        raise _unexportable(str(error.__cause__ or error).partition("\n")[0][:200]) from error
    if not np.abs(exported["logits"] - expected).max() <= 0.01 * np.abs(expected).max():
        raise _unexportable("its ONNX form gives other values")


def _unexportable(cause: str) -> InputError:
    return InputError(
        f"This network cannot be saved for images of any size ({cause}). Choose another --encoder or, "
        "in a module of your own, avoid steps that depend on the input's size or values."
    )


def save_network(path: Path, network: Network, card: Card) -> None:
    # The copies untie any weights that layers share, which safetensors would refuse.
    weights = {name: tensor.contiguous().clone() for name, tensor in network.state_dict().items()}
    write_model(path, card, to_onnx(network), safetensors.torch.save(weights))


def load_network(model: Model, architecture: Architecture | None = None) -> Network:
    """The PyTorch network that a model file was made from. A user's own needs its `architecture` again."""
    card = model.card
    if architecture is None and card.architecture.startswith(OWN_PREFIX):
        raise InputError(
            f"{model.path}: its network is {card.architecture}, whose code a model file does not hold. "
            "From Python, pass the same function as arch."
        )
    task = Task(card.bands, card.classes, "instances" in card.outputs, "target" in card.outputs)
    network = build_network(architecture or card.architecture, task, card.encoder)
    try:
        network.load_state_dict(safetensors.torch.load(read_member(model.path, WEIGHTS)))
    except (SafetensorError, RuntimeError) as error:
        raise damaged(model.path, f"its weights do not fit {card.architecture}") from error
    return network.eval()
