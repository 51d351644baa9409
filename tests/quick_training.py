"""Training runs that take a second."""

import numpy as np
import safetensors.torch
from PIL import Image
from torch import nn

import agriseg
from agriseg.imagery.bands import RGB
from agriseg.models.card import Card, Scaling
from agriseg.models.file import WEIGHTS, read_member
from agriseg.training.recipe import Recipe

QUICK = {"recipe": Recipe(crop_px=64, batch=2, learning_rate=1e-2), "pretrained": False, "device": "cpu"}
CLASSES = ["ground", "spot"]
CARD = Card(
    architecture="none",
    initial_weights="random",
    bands=RGB,
    scaling=Scaling(kind="fixed"),
    classes=CLASSES,
    background=CLASSES[:1],
    window_px=64,
    margin_px=0,
    size_multiple=32,
    outputs={"logits": 1},
)


def write_spots(folder, count=6):
    random = np.random.default_rng(0)
    for index in range(count):
        mask = np.kron(random.random((4, 4)) < 0.3, np.ones((16, 16))).astype(np.uint8)
        image = np.uint8([(130, 90, 60), (40, 170, 50)])[mask] + random.integers(
            30, size=(64, 64, 3), dtype=np.uint8
        )
        for kind, picture in {"images": image, "masks": mask}.items():
            (folder / kind).mkdir(parents=True, exist_ok=True)
            Image.fromarray(picture).save(folder / kind / f"{index}.png")
    return folder


def quick(data, name="m", **options):
    return agriseg.train(data, data.parent / f"{name}.agriseg", **{"classes": CLASSES, **QUICK} | options)


def stop_at(step, error):
    def progress(task, share):
        if task.startswith(f"Training: step {step},"):
            raise error

    return progress


def tiny_network(task):
    return nn.Sequential(
        nn.Conv2d(len(task.bands), 8, 3, padding=1, bias=False),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.Conv2d(8, len(task.channel_names), 1),
    )


def weights_of(model):
    return safetensors.torch.load(read_member(model, WEIGHTS))
