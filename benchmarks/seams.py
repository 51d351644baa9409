"""How well maps from two shifted window grids agree.

python benchmarks/seams.py MODEL MOSAIC
"""

import sys
from contextlib import closing
from pathlib import Path

import numpy as np

from agriseg import load_model
from agriseg.imagery.open import open_imagery
from agriseg.imagery.pixels import ArrayImagery, Pixels, Window
from agriseg.models.classify import classify
from agriseg.scoring.confusion import Confusion, count_pairs

SHIFTS_PX = (480, 333)
"""The first moves only the seams. The second also moves the pixels against the network's strides."""


def mapped(model, mosaic, pixels, shift):
    cut = Pixels(pixels.values[:, shift:, shift:], pixels.valid[shift:, shift:])
    classes = np.empty(cut.valid.shape, np.uint8)
    for window, part in classify(model, ArrayImagery(mosaic.path, mosaic.bands, cut, mosaic.gsd_m), []):
        classes[window.slices] = part
    return classes


def main(model, path):
    model = load_model(model)
    names = model.card.classes
    with closing(open_imagery(Path(path))) as mosaic:
        pixels = mosaic.read(Window(0, 0, mosaic.height, mosaic.width), mosaic.bands)
        plain = mapped(model, mosaic, pixels, 0)
        for shift in SHIFTS_PX:
            pairs = count_pairs(plain[shift:, shift:], mapped(model, mosaic, pixels, shift), len(names))
            scores = ", ".join(
                f"{name} {iou:.3f}" for name, iou in Confusion(names, pairs).iou.items() if iou
            )
            print(f"shifted by {shift} px: IoU {scores}")


if __name__ == "__main__":
    main(*sys.argv[1:])
