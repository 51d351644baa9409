"""The real photos behind the bundled leaf model, labelled alike, and the materials cut from them."""

from collections import defaultdict

import cv2
import numpy as np
from label_field_leaves import MAIN_LEAF, UNKNOWN, disc, photo_names, read_rgb
from PIL import Image

from agriseg.imagery.pixels import NODATA
from agriseg.simulation.leaf_canvas import LeafScene
from agriseg.simulation.leaf_cutouts import LEAF, LESION, cut_out, resized
from agriseg.simulation.leaf_species import Materials

# Positions, in name order, of the `backgrounds` in which no single leaf can be made out.
BARE = (3, 26, 30, 33, 40, *range(45, 52), 53, *range(59, 63), 64, 65, 79, 82, 89, 90, 92, 93, 96, 98)
# Species of `cutouts` whose many leaflets under one label would teach the model to merge leaves.
COMPOUND = ("Class4_", "Class5_", "Class11_", "Class26_", "Class36_", "Class37_", "IMG")
CUTOUT_PX = 300


def lab(rgb):
    return cv2.cvtColor(cv2.GaussianBlur(rgb, (0, 0), 0.7), cv2.COLOR_RGB2LAB).astype(np.float32)


def classes_by_colour(rgb, instances):
    """Where lesions are unlabelled: clearly brown spots on green are lesions, doubtful ones NODATA."""
    redness = lab(rgb)[..., 1] - 128
    classes = np.zeros(instances.shape, np.uint8)
    for number in range(1, instances.max() + 1):
        leaf = instances == number
        usual = np.median(redness[leaf])
        classes[leaf] = LEAF
        if usual < -8:
            inner = cv2.erode(leaf.view(np.uint8), disc(4)).view(bool)
            classes[inner & (redness > max(usual + 10, -5))] = NODATA
            classes[inner & (redness > max(usual + 14, 3))] = LESION
    return classes


def coffee_photos(data):
    for path in sorted((data / "coffee/train/images").glob("*.jpg")):
        classes = np.array(Image.open(data / "coffee/train/masks" / f"{path.stem}.png"))
        yield path.stem, LeafScene(read_rgb(path), classes, (classes > 0).astype(np.int32), classes > 0)


def field_photos(data, labels):
    for name in photo_names(data / "field-leaves"):
        if (labels / f"{name}.png").exists():
            rgb = read_rgb(data / "field-leaves" / f"{name}.jpg")
            ids = np.array(Image.open(labels / f"{name}.png"))
            instances = np.where(ids == UNKNOWN, 0, ids).astype(np.int32)
            classes = classes_by_colour(rgb, instances)
            classes[ids == UNKNOWN] = NODATA
            yield name, LeafScene(rgb, classes, instances, ids == MAIN_LEAF)


def plain_photos(data):
    """The simple leaves of `cutouts`, without their masks' pale rim."""
    for path in sorted((data / "cutouts/images").iterdir()):
        if path.name.startswith(COMPOUND):
            continue
        rgb = np.array(Image.open(path).convert("RGB"))
        given = np.array(Image.open(data / "cutouts/masks" / f"{path.stem}.png").convert("L")) > 127
        mask = without_rim(rgb, given)
        holds_paper = (rgb[mask].min(axis=1) > 140).mean() > 0.05
        if mask.sum() > 0.75 * given.sum() and not holds_paper:
            instances = mask.astype(np.int32)
            yield path.stem, LeafScene(rgb, classes_by_colour(rgb, instances), instances, mask)


def without_rim(rgb, mask):
    """Drop the pixels near the mask's edge whose colour is nearer the ground's than the leaf's."""
    colours = lab(rgb) * (0.35, 1, 1)  # Lightness counts for less, so that shadows stay ground.
    core = cv2.erode(mask.view(np.uint8), disc(6)).view(bool)
    around = cv2.dilate(mask.view(np.uint8), disc(5)).view(bool) & ~mask
    leaf = np.median(colours[core if core.any() else mask], axis=0)
    ground = np.median(colours[around], axis=0)
    kept = core | (mask & ((colours - (leaf + ground) / 2) @ (leaf - ground) > 0))
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(kept.view(np.uint8))
    return pieces == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()


def lifted(photo):
    """The main leaf as a cut-out, shaved so that none of its old ground comes along."""
    mask = cv2.erode(photo.target.view(np.uint8), disc(2)).view(bool)
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    box = np.s_[y : y + height, x : x + width]
    leaf = cut_out(photo.rgb[box], mask[box], photo.classes[box])
    return resized(leaf, min(CUTOUT_PX, leaf.length_px))


def is_whole(mask):
    """Not cut by the frame, nor dented by a thumb."""
    on_frame = mask[[0, -1]].sum() + mask[:, [0, -1]].sum()
    hull = cv2.convexHull(cv2.findNonZero(mask.view(np.uint8)))
    return on_frame < 25 and mask.sum() > 0.92 * cv2.contourArea(hull)


def largest_bare_square(photo):
    room = cv2.distanceTransform(np.pad(photo.classes == 0, 1).view(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
    row, col = np.unravel_index(room.argmax(), room.shape)
    half = max(0, int(room.max()) - 4)
    return photo.rgb[row - half : row + half, col - half : col + half]


def materials(data, plain, coffee, field):
    """Cut leaves and grounds from training photos, each given as a dict by name."""
    species = defaultdict(list)
    for name, photo in plain.items():
        species[name.split("_")[0]].append(lifted(photo))
    # Scenes draw species evenly, so sets that were photographed in real light are split into several.
    for number, photo in enumerate(list(coffee.values())[::6]):
        species["coffee", number % 4].append(lifted(photo))
    for name, photo in field.items():
        if is_whole(photo.target):
            crop, number = name.split("/")
            species[crop, int(number) // 14].append(lifted(photo))
    grounds = [read_rgb(path) for path in sorted((data / "backgrounds").glob("*.jpg"))]
    soils = [largest_bare_square(photo) for name, photo in field.items() if name.startswith("bean")]
    return Materials(
        leaves=list(species.values()),
        bare_ground=[grounds[number] for number in BARE] + [soil for soil in soils if len(soil) > 120],
        foliage=[ground for number, ground in enumerate(grounds) if number not in BARE],
    )
