"""Check that the papers' full-size networks learn on real data, in a short run at small crops on a CPU.

    python benchmarks/full_size.py DATA FOLDER [--only NETWORK]

They start from random weights.
"""

import argparse
from pathlib import Path

from training_accuracy import CLASSES

import agriseg
from agriseg.training.recipe import Recipe

ADAM = {"orthogonalise": False, "warm_up_share": 0.1}
RUNS = {
    "agrifusion": ("naip", 150, Recipe(crop_px=128, batch=4, learning_rate=4e-4, **ADAM)),
    "msfunet": ("coffee", 60, Recipe(crop_px=64, batch=2, photo_side_px=64, learning_rate=1e-4, **ADAM)),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=RUNS, default=RUNS)
    options = parser.parse_args()
    for arch in options.only:
        name, steps, recipe = RUNS[arch]
        side_px = {"photo_side_px": recipe.photo_side_px} if arch == "msfunet" else {}
        trained = agriseg.train(
            options.data / name / "train",
            options.folder / f"{arch}.agriseg",
            classes=CLASSES[name].split(","),
            arch=arch,
            steps=steps,
            recipe=recipe,
            pretrained=False,
            card_fields=side_px,
        )
        result = agriseg.evaluate(trained.model, options.data / name / "test")
        each = ", ".join(f"{name} {100 * iou:.1f}" for name, iou in result.iou.items() if iou is not None)
        losses = f"loss {trained.curve[0]['loss']:.2f} to {trained.curve[-1]['loss']:.2f}"
        print(f"{arch} on {name}: {losses} in {trained.seconds:.0f} s")
        print(f"  test mIoU {100 * result.miou:.1f} ({each})")


if __name__ == "__main__":
    main()
