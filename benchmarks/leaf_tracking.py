"""How often `measure` and `growth` together keep a leaf's identity from one frame to the next.

    python benchmarks/leaf_tracking.py DATA --model FILE.agriseg

DATA holds images/ with plant, camera and time in their names, and masks/ in which each leaf keeps one
colour through time, as KOMATSUNA does. A true leaf counts as found where a measured leaf overlaps it with
an IoU above 0.5.
"""

import argparse
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image

from agriseg.datasets.mask_files import open_mask
from agriseg.imagery.pixels import Window
from agriseg.leaf.growth.analyse import analyse_growth
from agriseg.leaf.growth.results import Growth
from agriseg.leaf.measure import measure_leaves

FOUND_IOU = 0.5


def identities(truth_path: Path, mask_path: Path, names: dict[int, str]) -> dict[int, str | None]:
    """For each true leaf's colour, the identity of the measured leaf that matches it."""
    truth_file = open_mask(truth_path)
    truth = truth_file.read(Window(0, 0, truth_file.height, truth_file.width))
    measured = np.asarray(Image.open(mask_path))
    sizes = np.bincount(measured.ravel())
    found = {}
    for colour in np.unique(truth[truth > 0]).tolist():
        shared = np.bincount(measured[truth == colour], minlength=len(sizes))
        iou = shared / (shared.sum() + sizes - shared)
        iou[0] = 0
        found[colour] = names.get(int(iou.argmax())) if iou.max() > FOUND_IOU else None
    return found


def count_steps(growth: Growth, truth_folder: Path) -> Counter[str]:
    """Over all true leaves in two consecutive frames: how many there are, are found in both, and are kept."""
    steps: Counter[str] = Counter()
    for plant in growth.plants:
        frames = [
            identities(
                truth_folder / Path(point.leaves[0].photo).with_suffix(".png"),
                point.leaves[0].mask,
                {int(leaf.number): leaf.identity for leaf in point.leaves},
            )
            for point in plant.points
        ]
        for before, after in pairwise(frames):
            for colour in before.keys() & after.keys():
                steps["all"] += 1
                if before[colour] and after[colour]:
                    steps["found"] += 1
                    steps["kept"] += before[colour] == after[colour]
    return steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="leaf")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measured = measure_leaves(arguments.data / "images", Path(scratch, "leaves"), model=arguments.model)
        growth = analyse_growth(measured.table, Path(scratch, "growth"), fixed_camera=True)
        steps = count_steps(growth, arguments.data / "masks")
    print(
        f"{sum(not photo.leaves for photo in measured.photos)} of {len(measured.photos)} photos gave no leaf"
    )
    for name, meaning in (("found", "found in both frames"), ("all", "present in both frames, found or not")):
        share = f"{steps['kept'] / steps[name]:.1%}" if steps[name] else "none"
        print(f"identity kept: {share} of {steps[name]} leaves {meaning}")


if __name__ == "__main__":
    main()
