"""Tiny models whose answers can be worked out by hand."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from agriseg.models.card import Card, Scaling
from agriseg.models.file import write_model
from agriseg.models.prepare import IMAGENET

SHARPNESS = 100


def linear_graph(weights, bias, gates=False):
    """An ONNX network of one 1×1 convolution."""
    nodes = [helper.make_node("Conv", ["image", "weights", "bias"], ["logits"])]
    if gates:
        nodes.append(helper.make_node("ReduceMean", ["image"], ["mean"], axes=[1]))
        nodes.append(helper.make_node("Sigmoid", ["mean"], ["gates"]))
    graph = helper.make_graph(
        nodes,
        "linear",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, None, None, None])],
        [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
            for name in ["logits", "gates"][: 1 + gates]
        ],
        [
            numpy_helper.from_array(np.float32(weights)[:, :, None, None], "weights"),
            numpy_helper.from_array(np.float32(bias), "bias"),
        ],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def colour_model(path, colours, bands=("red", "green", "blue"), gates=False, **card_fields):
    """Write a model that gives each pixel the class whose 8-bit colour is nearest; the first is background.

    With `scaling=Scaling(kind="scene")`, colours are compared after the scene's median is brought to 115.
    """
    mean, deviation = np.array([IMAGENET.get(band, IMAGENET["red"]) for band in bands]).T
    centres = np.array(list(colours.values())) / 255
    weights = SHARPNESS * 2 * centres * deviation
    bias = SHARPNESS * (2 * centres @ mean - (centres**2).sum(axis=1))
    fields = {
        "architecture": "nearest-colour",
        "initial_weights": "none",
        "bands": bands,
        "scaling": Scaling(kind="fixed"),
        "classes": tuple(colours),
        "background": tuple(colours)[:1],
        "window_px": 128,
        "margin_px": 16,
        "size_multiple": 32,
        "outputs": {"logits": 1} | ({"gates": 1} if gates else {}),
    }
    write_model(
        path, Card(**fields | card_fields), linear_graph(weights, bias, gates).SerializeToString(), b""
    )
    return path
