"""Model-label field photos of leaves with SAM 2.1. Needs the `[train]` extra.

    python recipes/label_field_leaves.py DATA/field-leaves LABELS

SAM's raw candidates go to LABELS/raw and are reused, so a run resumes and filters can change without SAM.
LABELS/<crop>/<photo>.png holds 0 for ground, 1 for the main leaf, 2 and up for others, 255 for unknown.
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import typer
from PIL import Image

SAM = "facebook/sam2.1-hiera-tiny"
SAM_SIDE_PX = 512  # The photos have 448 px a side, so SAM's usual 1024 px adds cost and no detail.
LOGIT_STEP = 0.125  # Raw masks are stored as int8 logits.
CENTRE_POINTS = [(0.5, 0.5), (0.42, 0.42), (0.58, 0.42), (0.4, 0.6), (0.6, 0.6), (0.5, 0.7), (0.5, 0.3)]
MAX_POINTS = 56
IN_FOCUS = 8  # Grey levels of fine detail along an edge.
MAIN_LEAF, UNKNOWN = 1, 255

# Left out after looking at the outlines: the main leaf's mask is wrong, or no leaf is the main one.
REJECTED = {
    "bean": "013 026 028 034 044 053 066 075 090 098 111 116 120 131 135 136 137 160 171 180 189 194 203 208",
    "blackgram": "063 076",
    "chilli": "010 014 021 036 053 058",
}


def read_rgb(path):
    return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB)


def greenness(rgb):
    """Excess green as a share of brightness, smoothed: about 0 on soil and above 0.1 on foliage."""
    red, green, blue = cv2.split(cv2.GaussianBlur(rgb, (0, 0), 1.5).astype(np.float32))
    return (2 * green - red - blue) / (red + green + blue + 30)


def load_sam():
    from transformers import Sam2Config, Sam2Model

    config = Sam2Config.from_pretrained(SAM)
    config.prompt_encoder_config.image_size = SAM_SIDE_PX
    config.vision_config.backbone_feature_sizes = [[SAM_SIDE_PX // stride] * 2 for stride in (4, 8, 16)]
    return Sam2Model.from_pretrained(SAM, config=config).eval()


def propose(sam, rgb):
    """Candidate masks: logits (N, 128, 128), predicted IoU, and whether the prompt was central."""
    import torch

    square = cv2.resize(rgb, (SAM_SIDE_PX, SAM_SIDE_PX), interpolation=cv2.INTER_CUBIC)
    pixels = (square / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    logits, ious = [], []

    def ask(prompts):
        prompts = torch.tensor(np.asarray(prompts) * SAM_SIDE_PX).float()[None]
        answer = sam(image_embeddings=embedding, input_points=prompts, multimask_output=True)
        logits.extend(answer.pred_masks[0].flatten(0, 1).numpy())
        ious.extend(answer.iou_scores.flatten().tolist())

    with torch.inference_mode():
        embedding = sam.get_image_embeddings(torch.tensor(pixels).float().permute(2, 0, 1)[None])
        ask(np.array(CENTRE_POINTS)[:, None])
        central = len(ious)
        side = SAM_SIDE_PX // 4
        unexplained = cv2.resize(greenness(rgb), (side, side), interpolation=cv2.INTER_AREA) > 0.05
        for _ in range(MAX_POINTS // 8):
            for mask, iou in zip(logits, ious, strict=True):
                if iou > 0.85 and (mask > 0).mean() < 0.6:
                    unexplained &= mask < 0
            points = take_deepest_points(unexplained, 8)
            if not points:
                break
            ask(np.array(points)[:, None])
    stored = np.clip(np.round(np.array(logits) / LOGIT_STEP), -48, 48).astype(np.int8)
    return {"logits": stored, "iou": np.array(ious), "central": np.arange(len(ious)) < central}


def take_deepest_points(region, count):
    """Points (x, y as shares) far inside `region`, whose surroundings are removed from it."""
    points = []
    rows, cols = np.indices(region.shape)
    depth = cv2.distanceTransform(np.pad(region, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    while len(points) < count and depth.max() >= 2:
        row, col = np.unravel_index(depth.argmax(), depth.shape)
        distance = np.hypot(rows - row, cols - col)
        depth[distance < 18] = 0
        region[distance < 5] = False
        points.append(((col + 0.5) / region.shape[1], (row + 0.5) / region.shape[0]))
    return points


def photo_names(photos):
    return sorted(path.relative_to(photos).with_suffix("").as_posix() for path in photos.glob("*/*.jpg"))


def propose_all(photos, output):
    """Store candidates for the photos that have none yet."""
    waiting = [name for name in photo_names(photos) if not (output / "raw" / f"{name}.npz").exists()]
    sam = load_sam() if waiting else None
    for name in waiting:
        path = output / "raw" / f"{name}.npz"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(path, **propose(sam, read_rgb(photos / f"{name}.jpg")))


@dataclass(frozen=True)
class Candidate:
    mask: np.ndarray
    iou: float  # As SAM predicts it.
    stability: float  # How little the mask changes with the threshold.
    solidity: float
    central: bool


def disc(radius_px):
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius_px + 1,) * 2)


def candidates(raw, shape):
    """Each plausible mask's largest piece at the photo's size, without pinholes."""
    for logits, iou, central in zip(raw["logits"], raw["iou"], raw["central"], strict=True):
        stability = (logits > 1 / LOGIT_STEP).sum() / max(1, (logits > -1 / LOGIT_STEP).sum())
        if iou < 0.7 or stability < 0.8:
            continue
        whole = cv2.resize(logits.astype(np.float32), shape[::-1], interpolation=cv2.INTER_CUBIC) > 0
        contours, _ = cv2.findContours(whole.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        outline = max(contours, key=cv2.contourArea)
        mask = cv2.fillPoly(np.zeros(shape, np.uint8), [outline], 1).view(bool)
        if mask.sum() > 250 and (mask & whole).sum() > 0.93 * (mask | whole).sum():
            solidity = cv2.contourArea(outline) / cv2.contourArea(cv2.convexHull(outline))
            yield Candidate(mask, iou, stability, solidity, central)


def main_leaf(found, green):
    """The large, green, compact and confident mask nearest the middle, if there is one."""

    def merit(candidate):
        off_centre = np.linalg.norm(
            np.argwhere(candidate.mask[::4, ::4]).mean(axis=0) * 4 / green.shape - 0.5
        )
        size = np.log(candidate.mask.mean())
        return candidate.iou + candidate.stability + candidate.solidity + 0.12 * size - 0.6 * off_centre

    fit = [c for c in found if c.central and 0.04 < c.mask.mean() < 0.85 and np.median(green[c.mask]) > 0.02]
    return max(fit, key=merit, default=None)


def is_leaf(candidate, green, sharpness):
    """Green all over, compact, and in focus: a blurred mask is usually a whole distant plant."""
    if candidate.iou < 0.78 or candidate.stability < 0.86 or candidate.solidity < 0.84:
        return False
    edge = cv2.morphologyEx(candidate.mask.view(np.uint8), cv2.MORPH_GRADIENT, disc(1)).view(bool)
    return (green[candidate.mask] > 0.05).mean() > 0.85 and np.median(sharpness[edge]) > IN_FOCUS


def label(rgb, raw):
    """The id map of one photo, or None if it has no main leaf."""
    green = greenness(rgb)
    found = list(candidates(raw, green.shape))
    main = main_leaf(found, green)
    if main is None:
        return None
    detail = cv2.GaussianBlur(rgb.astype(np.float32), (0, 0), 0.7) - cv2.GaussianBlur(rgb, (0, 0), 2)
    sharpness = cv2.dilate(np.abs(detail).max(axis=2), disc(2))
    ids = main.mask.astype(np.uint8) * MAIN_LEAF
    others = [candidate for candidate in found if is_leaf(candidate, green, sharpness)]
    for other in sorted(others, key=lambda c: -(c.iou + c.solidity + 0.03 * np.log(c.mask.sum()))):
        if (ids[other.mask] > 0).mean() < 0.08:
            ids[other.mask & (ids == 0)] = ids.max() + 1
    ids[may_be_leaf(rgb, green, sharpness, ids > 0)] = UNKNOWN
    return ids


def may_be_leaf(rgb, green, sharpness, known):
    """Green that no mask explains, unless it is too far out of focus for a leaf to have an outline."""
    red, plain_green, _ = cv2.split(cv2.GaussianBlur(rgb, (0, 0), 1.5))
    doubt = (green > 0.04) & (plain_green > 0.85 * red) & ~known  # Ochre soil has excess green too.
    doubt = cv2.morphologyEx(doubt.view(np.uint8), cv2.MORPH_OPEN, disc(2))
    doubt = cv2.dilate(cv2.morphologyEx(doubt, cv2.MORPH_CLOSE, disc(6)), disc(3)).view(bool)
    own_detail = (sharpness > IN_FOCUS) & (cv2.dilate(known.view(np.uint8), disc(8)) == 0) & doubt
    near_detail = cv2.blur(own_detail.astype(np.float32), (101, 101)) > 0.02
    return doubt & near_detail & ~known


def label_all(photos, output):
    for name in photo_names(photos):
        crop, number = name.split("/")
        raw, path = output / "raw" / f"{name}.npz", output / f"{name}.png"
        path.unlink(missing_ok=True)
        if raw.exists() and number not in REJECTED[crop].split():
            ids = label(read_rgb(photos / f"{name}.jpg"), np.load(raw))
            if ids is not None:
                path.parent.mkdir(exist_ok=True)
                Image.fromarray(ids).save(path)


def is_reserved(name):
    """A fifth of each crop is kept for scoring. Chilli has one run, as its photos can share a leaf."""
    crop, number = name.split("/")
    return int(number) >= 48 if crop == "chilli" else int(number) % 55 >= 44


def main(photos: Path, output: Path) -> None:
    propose_all(photos, output)
    label_all(photos, output)


if __name__ == "__main__":
    typer.run(main)
