"""Train with the defaults on each real set, and score on its test part.

    python benchmarks/training_accuracy.py DATA FOLDER [--minutes N] [--seed N] [--only SET ...]

The models stay in FOLDER. Run it on a quiet machine.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import agriseg

CLASSES = {
    "weedmap": "soil,crop,weed",
    "naip": "background,building,road,bare,forest,water",
    "coffee": "background,leaf,lesion",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", default="5")
    parser.add_argument("--seed", default="0")
    parser.add_argument("--only", nargs="+", choices=CLASSES, default=CLASSES)
    options = parser.parse_args()
    for name in options.only:
        model = options.folder / f"{name}-{options.minutes}min.agriseg"
        arguments = [options.data / name / "train", "-o", model, "--classes", CLASSES[name]]
        arguments += ["--minutes", options.minutes, "--seed", options.seed]
        started = time.monotonic()
        subprocess.run([sys.executable, "-m", "agriseg", "train", *arguments], check=True)
        seconds = time.monotonic() - started
        result = agriseg.evaluate(model, options.data / name / "test")
        each = ", ".join(f"{name} {100 * iou:.1f}" for name, iou in result.iou.items() if iou is not None)
        print(
            f"{name}: test mIoU {100 * result.miou:.1f} ({each}); the process took {seconds:.0f} s\n",
            flush=True,
        )


if __name__ == "__main__":
    main()
