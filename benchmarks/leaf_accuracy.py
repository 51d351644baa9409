"""Score `measure_leaves` on real photos that the model never trained on.

    python benchmarks/leaf_accuracy.py DATA [MODEL] [--leaf-data FOLDER] [--only NAME ...] [--keep FOLDER]

DATA holds scale/, coffee/, komatsuna/, poplar/ and sweetpotato/. FOLDER is what recipes/leaf_data.py built;
its reserved field photos are model-labelled. With --keep, each set's report stays there to be looked at.
"""

import argparse
import csv
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
from PIL import Image

from agriseg import load_model, measure_leaves
from agriseg.datasets.open import open_dataset
from agriseg.imagery.pixels import NODATA, Window
from agriseg.scoring.instances import symmetric_best_dice

SCAN_PX_PER_CM = 826 / 21


def four_dots(data, measure):
    folder = data / "scale/four-dots"
    photos = {photo.photo: photo for photo in measure(folder, scale="dots:17cm").photos}
    errors = []
    for row in references(folder):
        # The reference is the whole specimen between the dots, however many leaflets it has.
        area = sum(leaf.area_cm2 or 0 for leaf in photos[row["file"]].leaves)
        errors.append(area / (float(row["total_area_cm2"]) - float(row["consumed_area_cm2"])) - 1)
    return f"tissue area {describe(errors)}"


def scans(data, measure):
    folder = data / "scale/scans"
    rows, measured = references(folder), measure(folder, px_per_cm=SCAN_PX_PER_CM)
    areas, perimeters = [], []
    for photo in measured.photos:
        unmatched = list(photo.leaves)
        for row in (row for row in rows if row["file"] == photo.photo):
            true_cm2 = float(row["area_cm2"])
            leaf = min(unmatched, key=lambda leaf: abs(leaf.area_cm2 - true_cm2), default=None)
            areas.append(leaf.area_cm2 / true_cm2 - 1 if leaf else -1)
            if leaf:
                unmatched.remove(leaf)
                perimeters.append(leaf.perimeter_cm / float(row["perimeter_cm"]) - 1)
    return (
        f"{len(measured.leaves)} leaves reported; {sum(abs(error) < 0.1 for error in areas)} of {len(rows)} "
        f"true ones matched within 10%; tissue area {describe(areas)}; perimeter {describe(perimeters)}"
    )


def red_square(data, measure):
    photos = measure(data / "scale/red-square", scale="square:2cm").photos
    pairs = np.array([photo.projected_area_cm2 for photo in photos], float).reshape(-1, 2)
    return "; ".join(f"{a:.3f} and {b:.3f} cm² differ by {2 * abs(a - b) / (a + b):.2%}" for a, b in pairs)


def coffee(data, measure):
    overlap = np.zeros(2)
    for mask, labels in masks_and_labels(open_dataset(data / "coffee/test"), measure):
        known, true = labels.classes != NODATA, labels.classes > 0
        overlap += ((mask > 0) & true & known).sum(), (((mask > 0) | true) & known).sum()
    return f"whole-leaf IoU {overlap[0] / overlap[1]:.4f}"


def leaf_instances(folder, measure):
    scores = [
        (
            symmetric_best_dice(mask, labels.instances),
            mask.max() - np.count_nonzero(np.unique(labels.instances)),
        )
        for mask, labels in masks_and_labels(open_dataset(folder, instances=True), measure)
    ]
    dice, surplus = np.transpose(scores)
    return f"SBD {dice.mean():.3f}, count error {np.abs(surplus).mean():.2f} (mean {surplus.mean():+.2f})"


def sweetpotato(data, measure):
    measured, scores = measure(data / "sweetpotato", target=True), []
    for photo in measured.photos:
        mask = read_mask(measured, photo)
        left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
        found, true = np.zeros((2, *mask.shape), bool)
        found[top : top + height, left : left + width] = True
        box = ElementTree.parse(photo.source.with_suffix(".xml")).find("object/bndbox")
        left, top, right, bottom = (int(box.findtext(side)) for side in ("xmin", "ymin", "xmax", "ymax"))
        true[max(top - 1, 0) : bottom, max(left - 1, 0) : right] = True  # VOC counts from 1.
        scores.append(iou(found, true))
    hits = sum(score >= 0.75 for score in scores)
    hidden = sum("hidden" in leaf.flags for leaf in measured.leaves)
    return (
        f"box IoU ≥ 0.75 on {hits} of {len(scores)} ({hits / len(scores):.0%}), mean {np.mean(scores):.3f}; "
        f"{hidden} flagged hidden"
    )


def field_leaves(leaf_data, measure):
    sys.path.insert(0, str(Path(__file__).parents[1] / "recipes"))
    from leaf_data import reserved

    pairs = masks_and_labels(reserved(leaf_data), measure, target=True)
    scores = [iou(mask > 0, labels.target) for mask, labels in pairs if labels.target is not None]
    return (
        f"mean mask IoU {np.mean(scores):.3f}, median {np.median(scores):.3f}, {len(scores)} model-labelled"
    )


def masks_and_labels(dataset, measure, **options):
    samples = {sample.open_image().path: sample for sample in (*dataset.samples, *dataset.validation)}
    measured = measure(list(samples), **options)
    for photo in measured.photos:
        mask = read_mask(measured, photo)
        yield mask, samples[photo.source].read_labels(Window(0, 0, *mask.shape))


def read_mask(measured, photo):
    with Image.open(measured.output / photo.mask) as mask:
        return np.asarray(mask).astype(np.int32)


def references(folder):
    with (folder / "reference_areas.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def iou(found, true):
    return (found & true).sum() / (found | true).sum()


def describe(errors):
    size = np.abs(errors)
    return f"median error {np.median(size):.2%} (signed {np.median(errors):+.2%}, worst {size.max():.2%})"


SETS = {
    "four-dots": four_dots,
    "scans": scans,
    "red-square": red_square,
    "coffee": coffee,
    "komatsuna": lambda data, measure: leaf_instances(data / "komatsuna/test", measure),
    "poplar": lambda data, measure: leaf_instances(data / "poplar", measure),
    "sweetpotato": sweetpotato,
    "field-leaves": field_leaves,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", nargs="?", default="leaf")
    parser.add_argument("--leaf-data", type=Path)
    parser.add_argument("--only", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    model = load_model(arguments.model)
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.only:

            def measure(photos, name=name, **options):
                measured = measure_leaves(
                    photos, Path(arguments.keep or scratch, name), model=model, **options
                )
                if measured.failures:
                    sys.exit(measured.failures[0].message)
                return measured

            data = arguments.leaf_data if name == "field-leaves" else arguments.data
            print(f"{name}: {SETS[name](data, measure) if data else 'needs --leaf-data'}", flush=True)


if __name__ == "__main__":
    main()
