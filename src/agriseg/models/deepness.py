"""A model as one plain ONNX file that follows the contract of the QGIS plugin Deepness.

Deepness feeds square tiles of band values divided by 255, and expects probabilities. So the steps of
`agriseg.models.prepare` go into the graph before the network, and enlarging and softmax after it.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import compose, helper, numpy_helper, parser, utils

from agriseg.errors import InputError
from agriseg.imagery.bands import VISIBLE, band_names, in_order
from agriseg.jobs.batch import PathLike
from agriseg.jobs.outputs import whole
from agriseg.models.card import Card
from agriseg.models.file import NETWORK, read_member
from agriseg.models.model import Model, ModelLike, load_model
from agriseg.models.prepare import BRIGHTEST, IMAGENET, padded
from agriseg.models.scaling import SCENE_LEVEL

LATTICE_SIDE = 128
"""A tile's brightness is measured on about this many rows and columns."""

# These are in ONNX's text syntax. Names that they do not assign are constants, given below.
_READ = """
    is_missing = IsNaN(tile)
    numbers = Where(is_missing, zero, tile)
    values = Relu(numbers)
    total = Conv(values, summing)
    is_imaged = Greater(total, darkest_imaged)
"""
_FIXED_SCALE = "divisors = Identity(full_scale)"
# As `scaling.level`: the mean of the medians of the bands that share a divisor, without black pixels.
_TILE_SCALE = """
    lattice = Slice(values, lattice_start, lattice_end, lattice_axes, lattice_step)
    listed = Reshape(lattice, band_by_pixel)
    shared = MatMul(sharing, listed)
    is_lit = Sign(shared)
    half_lit = Div(is_lit, two)
    middle = ReduceSum(half_lit, pixel_axis)
    middle_index = Cast<to = 7>(middle)
    brightest_first, order = TopK(listed, lattice_count)
    medians = GatherElements<axis = 1>(brightest_first, middle_index)
    levels = MatMul(sharing, medians)
    lit_levels = Max(levels, least_level)
    band_divisors = Div(lit_levels, scene_level)
    divisors = Reshape(band_divisors, per_band)
"""
_STANDARDISE = """
    scaled = Div(values, divisors)
    clipped = Min(scaled, brightest)
    centred = Sub(clipped, means)
    standard = Div(centred, deviations)
    masked = Where(is_imaged, standard, zero)
    image = Conv(masked, placing)
    present = Identity(has_band)
"""
_TO_PROBABILITIES = """
    enlarged = Resize<mode = "linear">(logits, , strides)
    probabilities = Softmax<axis = 1>(enlarged)
"""


@dataclass(frozen=True)
class Export:
    """`bands` are in the order that the file takes them. `notes` say where it differs from agriseg."""

    path: Path
    bands: tuple[str, ...]
    tile_px: int
    notes: list[str]


def export_model(model: ModelLike, output: PathLike, *, bands: Sequence[str] | None = None) -> Export:
    """Write a model as ONNX for Deepness. `bands` are those of the imagery it will get, in their order."""
    model, output = load_model(model), Path(output)
    if output.suffix.lower() != ".onnx":
        raise InputError(f"{output}: the name of an ONNX file ends in .onnx. Pass -o NAME.onnx.")
    card, taken = model.card, _bands_taken(model, bands)
    tile_px = padded((card.photo_side_px or card.window_px,) * 2, card.size_multiple)[0]
    # ONNX Runtime refuses a damaged network, or one that reads other files, before it is passed on.
    model.run(np.zeros((len(card.bands), card.size_multiple, card.size_multiple), np.float32), card.bands)
    network = onnx.load_from_string(read_member(model.path, NETWORK))
    network.graph.CopyFrom(_wrapped(network, card, taken, tile_px))
    helper.set_model_props(
        network, {key: json.dumps(x) for key, x in _metadata(card, taken, tile_px).items()}
    )
    notes = _differences(card, tile_px)
    network.doc_string = " ".join(notes)
    with whole(output) as draft:
        draft.write_bytes(network.SerializeToString())
    return Export(output, taken, tile_px, notes)


def _bands_taken(model: Model, bands: Sequence[str] | None) -> tuple[str, ...]:
    card = model.card
    if bands is None:
        # Deepness takes a layer's first bands, and would feed a colour mosaic's alpha as near-infrared.
        return tuple(band for band in card.bands if band in VISIBLE or band not in card.optional_bands)
    names = band_names(in_order(bands) or ())
    model.usable_bands(names, "--bands")
    if unknown := [band for band in names if band not in card.bands]:
        raise InputError(
            f"--bands: the model {model.name} does not read {', '.join(unknown)}. "
            f"Choose from {', '.join(card.bands)}, and map the layer's bands to them in Deepness."
        )
    return names


def _wrapped(network: onnx.ModelProto, card: Card, bands: Sequence[str], tile_px: int) -> onnx.GraphProto:
    """The network's logits alone, between the preparation and the softmax."""
    inputs = [value.name for value in network.graph.input]
    core = compose.add_prefix_graph(
        utils.Extractor(network).extract_model(inputs, ["logits"]).graph, "network/"
    )
    joins = [f'"network/{name}" = Identity({name})' for name in inputs]
    by_scene = card.scaling.kind == "scene"
    before = "\n".join([_READ, _TILE_SCALE if by_scene else _FIXED_SCALE, _STANDARDISE, *joins])
    after = f'logits = Identity("network/logits") {_TO_PROBABILITIES}'
    tile = f"float[1, {len(bands)}, {tile_px}, {tile_px}] tile"
    probabilities = f"float[1, {len(card.classes)}, {tile_px}, {tile_px}] probabilities"
    header = f"agriseg ({tile}) => ({probabilities})"
    graph, ending = (parser.parse_graph(f"{header} {{{body}}}") for body in (before, after))
    graph.node.extend([*core.node, *ending.node])
    scale = (
        _lattice_constants(bands, tile_px) if by_scene else _floats(full_scale=card.scaling.full_scale / 255)
    )
    constants = {**_constants(card, bands), **scale}
    graph.initializer.extend(
        [*core.initializer, *(numpy_helper.from_array(x, name) for name, x in constants.items())]
    )
    return graph


def _floats(**values: ArrayLike) -> Mapping[str, np.ndarray]:
    return {name: np.asarray(value, np.float32) for name, value in values.items()}


def _constants(card: Card, bands: Sequence[str]) -> Mapping[str, np.ndarray]:
    means, deviations = np.transpose([IMAGENET.get(band, IMAGENET["red"]) for band in bands])[..., None, None]
    return _floats(
        zero=0,
        summing=np.ones((1, len(bands), 1, 1)),
        # Deepness pads with black, which in a mosaic also means no data. In a photo it is a colour.
        darkest_imaged=-1 if card.photo_side_px else 0,
        brightest=BRIGHTEST,
        means=means,
        deviations=deviations,
        placing=[[[[band == channel]] for band in bands] for channel in card.bands],
        has_band=[[channel in bands for channel in card.bands]],
        strides=[1, 1, card.outputs["logits"], card.outputs["logits"]],
    )


def _lattice_constants(bands: Sequence[str], tile_px: int) -> Mapping[str, np.ndarray]:
    step = max(1, tile_px // LATTICE_SIDE)
    alike = np.array([[one == other or {one, other} <= VISIBLE for other in bands] for one in bands])
    indices = {
        "lattice_start": [0, 0],
        "lattice_end": [tile_px, tile_px],
        "lattice_axes": [2, 3],
        "lattice_step": [step, step],
        "lattice_count": [len(range(0, tile_px, step)) ** 2],
        "band_by_pixel": [len(bands), -1],
        "pixel_axis": [1],
        "per_band": [-1, 1, 1],
    }
    numbers = _floats(
        sharing=alike / alike.sum(1, keepdims=True), two=2, least_level=1e-9, scene_level=SCENE_LEVEL
    )
    return {**numbers, **{name: np.array(value, np.int64) for name, value in indices.items()}}


def _metadata(card: Card, bands: Sequence[str], tile_px: int) -> dict[str, object]:
    resolution = {"resolution": round(100 * card.gsd_m, 6)} if card.gsd_m else {}
    return {
        "model_type": "Segmentor",
        "class_names": dict(enumerate(card.classes)),
        **resolution,
        "tile_size": tile_px,  # Deepness reads this name, and documents the next.
        "tiles_size": tile_px,
        "tiles_overlap": math.ceil(100 * 2 * card.margin_px / tile_px),
        "seg_thresh": 0.0,
        "seg_small_segment": 0,
        "bands": list(bands),
        "credits": card.credits,
        "terms": card.terms,
    }


def _differences(card: Card, tile_px: int) -> list[str]:
    """What agriseg does with this model that a graph of one tile cannot."""
    notes = []
    if card.needs_rows:
        notes.append(
            "agriseg weighs crop against weed by the crop's rows, and this file does not. It finds plants as "
            "well, but tells crop from weed worse. Spray from `agriseg map`."
        )
    if card.scaling.kind == "scene":
        notes.append(
            "Brightness is measured in each tile, where agriseg measures the whole scene. Classes differ "
            "most in tiles that are much brighter or darker than the rest."
        )
    elif card.scaling.full_scale != 255:
        notes.append(f"Give it imagery in which white is {card.scaling.full_scale:g}, as in its training.")
    if card.photo_side_px:
        notes.append(f"This model sees a photo whole. Choose a resolution at which one fills {tile_px} px.")
    if "instances" in card.outputs:
        notes.append("The file gives classes only, and does not tell touching leaves apart.")
    return notes
