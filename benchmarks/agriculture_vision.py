"""CPU time to open, check and split a folder of Agriculture-Vision's size and layout.

python benchmarks/agriculture_vision.py SCRATCH_FOLDER

The million files are hard links to generated 512 px tiles. They are made once and kept.
"""

import os
import sys
import time
from pathlib import Path

import cv2
import numpy as np

from agriseg.datasets.checks import require_trainable
from agriseg.datasets.open import raise_if_spoiled, read_dataset
from agriseg.datasets.split import split

TILES = {"train": 56_944, "val": 18_334}
TILES_PER_FIELD = 28
CLASSES = "double_plant drydown endrow nutrient_deficiency planter_skip water waterway weed_cluster"


def field_files(random):
    """The content of a field's tiles, by folder."""
    picture = cv2.resize(random.integers(0, 255, (64, 64, 3), np.uint8), (512, 512))
    empty = np.zeros((512, 512), np.uint8)
    files = {"images/rgb": picture, "images/nir": picture[..., 0], "boundaries": ~empty, "masks": ~empty}
    for name in CLASSES.split():
        patch = cv2.circle(empty.copy(), random.integers(0, 512, 2).tolist(), 150, 255, -1)
        files[f"labels/{name}"] = patch if random.random() < 0.15 else empty
    return files


def generate(root):
    random = np.random.default_rng(0)
    for part, count in TILES.items():
        for start in range(0, count, TILES_PER_FIELD):
            for folder, content in field_files(random).items():
                (root / part / folder).mkdir(parents=True, exist_ok=True)
                first, *others = (
                    f"{root}/{part}/{folder}/{part}{start}_{x}-0-0-0.{'jpg' if 'images' in folder else 'png'}"
                    for x in range(min(TILES_PER_FIELD, count - start))
                )
                cv2.imwrite(first, content)
                for other in others:
                    os.link(first, other)


def timed(task, work, *arguments):
    start = time.process_time()
    result = work(*arguments)
    print(f"{task}: {time.process_time() - start:.1f} s of CPU")
    return result


def main(root):
    if not root.exists():
        generate(root)
    dataset = timed("open", read_dataset, root)
    raise_if_spoiled(dataset.findings)
    timed("check", require_trainable, dataset)
    train, validation = timed("split", split, dataset)
    print(f"{len(train)} tiles to train on, {len(validation)} to select on, {len(dataset.test)} to score")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
