"""Training runs that take a second."""

import agriseg
from agriseg.training.recipe import Recipe

QUICK = {"recipe": Recipe(crop_px=64, batch=2, learning_rate=1e-2), "pretrained": False, "device": "cpu"}
CLASSES = ["ground", "spot"]


def quick(data, name="m", **options):
    return agriseg.train(data, data.parent / f"{name}.agriseg", **{"classes": CLASSES, **QUICK} | options)


def stop_at(step, error):
    def progress(task, share):
        if task.startswith(f"Training: step {step},"):
            raise error

    return progress
