"""Between a PyTorch network and a model file."""

import copy
import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from agriseg.errors import InputError
from agriseg.models.card import Card, Scaling
from agriseg.models.file import WEIGHTS, damaged, read_member, write_model
from agriseg.models.model import Model
from agriseg.networks.network import Network, Task
from agriseg.networks.own import OWN_PREFIX
from agriseg.networks.registry import Architecture, build_network

TRACE_PX = 64
_PROBE_SIZE = 352, 416
"""11 and 13 cells of 32 px: no kernel has such proportions, so only maps of the image do."""
OPSET = 17
"""The newest that QGIS Deepness is sure to run."""


class _Exported(nn.Module):
    def __init__(self, network: Network, needs_all_bands: bool) -> None:
        super().__init__()
        self.network, self.needs_all_bands = network, needs_all_bands

    def forward(self, image: Tensor, present: Tensor) -> tuple[Tensor, ...]:
        if self.needs_all_bands:  # As a constant, it drops out of the graph.
            present = torch.ones(1, len(self.network.task.bands))
        return tuple(self.network.predict(image, present).values())


def _example(network: Network) -> tuple[Tensor, Tensor]:
    bands = len(network.task.bands)
    return torch.zeros(1, bands, TRACE_PX, TRACE_PX), torch.ones(1, bands)


@torch.no_grad()
def output_strides(network: Network) -> dict[str, int]:
    outputs = network.eval().predict(*_example(network))
    return {name: TRACE_PX // output.shape[-1] for name, output in outputs.items()}


def to_onnx(network: Network, *, needs_all_bands: bool = True) -> bytes:
    """The folded network, for any input size. The exporter folds BatchNorm into the convolutions."""
    folded = copy.deepcopy(network).to(memory_format=torch.contiguous_format).eval()
    folded.fold()
    outputs = list(output_strides(folded))
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        # Tracing takes a second or two, where the newer exporter takes much of a short run's time.
        torch.onnx.export(
            _Exported(folded, needs_all_bands).eval(),
            _example(network),
            graph,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=["image", "present"],
            output_names=outputs,
            dynamic_axes={name: {2: f"{name}_rows", 3: f"{name}_columns"} for name in ["image", *outputs]},
        )
    return graph.getvalue() if network.pools_globally else _with_named_sizes(graph.getvalue())


def _with_named_sizes(graph: bytes) -> bytes:
    """ONNX Runtime fuses a sum into a convolution only if it knows that both maps have one size."""
    model, probe = onnx.load_from_string(graph), onnx.load_from_string(graph)
    *_, rows, columns = probe.graph.input[0].type.tensor_type.shape.dim
    rows.dim_value, columns.dim_value = height, width = _PROBE_SIZE
    for tensor in onnx.shape_inference.infer_shapes(probe, data_prop=True).graph.value_info:
        sides = tensor.type.tensor_type.shape.dim[2:]
        if len(sides) == 2 and sides[0].dim_value * width == sides[1].dim_value * height > 0:
            stride = height // sides[0].dim_value
            sides[0].dim_param, sides[1].dim_param = f"rows_by_{stride}", f"columns_by_{stride}"
            model.graph.value_info.append(tensor)
    return bytes(model.SerializeToString())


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
    graph = to_onnx(network, needs_all_bands=not card.optional_bands)
    write_model(path, card, graph, safetensors.torch.save(weights))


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
