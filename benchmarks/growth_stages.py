"""How `weeds` fares on generated fields as the crop grows, four fields to a size.

python benchmarks/growth_stages.py
"""

from pathlib import Path

import numpy as np

from agriseg import load_model
from agriseg.field.rows import shows_rows
from agriseg.imagery.pixels import ArrayImagery, Pixels
from agriseg.models.windows import Segmentation
from agriseg.scoring.confusion import count_pairs
from agriseg.simulation.field import BANDS, render_field
from agriseg.simulation.field_soil import Ground
from agriseg.simulation.field_stands import Sowing, infest, sow

SIZES_CM = (4, 8, 12, 20, 40, 50, 60, 80)
SIDE_PX, GSD_M = 640, 0.01
SOIL = np.array([0.08, 0.11, 0.14, 0.17, 0.2])
LEAF = np.array([0.05, 0.14, 0.06, 0.28, 0.5])


def mapped(model, size_cm, seed):
    """One field's confusion matrix, and whether rows were found in it."""
    rng = np.random.default_rng(seed)
    ground = Ground(SIDE_PX, SIDE_PX, GSD_M, angle=rng.uniform(0, np.pi), bend_per_m=0)
    weeds = [infest(rng, ground, 0.02, LEAF) for _ in range(2)]
    crop = sow(rng, ground, Sowing(("rosette", "maize")[seed % 2], 0.5, 0.18, size_cm / 200), LEAF)
    scene = render_field(rng, ground, [crop, *weeds], SOIL, straw_per_m2=3, shade=0.3)
    pixels = Pixels(scene.reflectance.transpose(2, 0, 1), np.ones((SIDE_PX, SIDE_PX), bool))
    segmentation = Segmentation(model, ArrayImagery(Path("field"), BANDS, pixels, GSD_M))
    (block,) = segmentation.blocks()
    return count_pairs(scene.classes(1.2, 0.42), block.classes, 3), shows_rows(segmentation, (GSD_M, GSD_M))


def main():
    model = load_model("weeds")
    for size_cm in SIZES_CM:
        matrices, found = zip(*(mapped(model, size_cm, seed) for seed in range(4)), strict=True)
        _, crop, weed = total = sum(matrices)
        print(
            f"{size_cm} cm: crop covers {crop.sum() / total.sum():.1%}, rows found in {sum(found)}, "
            f"crop called weed {crop[2] / crop.sum():.0%}, weed called crop {weed[1] / weed.sum():.0%}"
        )


if __name__ == "__main__":
    main()
