"""Losses. Each is a finite zero where nothing is labelled."""

import torch
import torch.nn.functional as F
from torch import Tensor

from agriseg.imagery.pixels import NODATA
from agriseg.networks.network import Outputs, resize_like

SMOOTHING = 1e-5
SMALL_LEAF_EMPHASIS = 3
STRAY_EMPHASIS = 10


def total_loss(outputs: Outputs, batch: dict[str, Tensor], class_weights: Tensor | None = None) -> Tensor:
    """`outputs` are at their own strides. Only the classes are worth enlarging to the labels' size."""
    outputs = {name: planes.contiguous().float() for name, planes in outputs.items()}
    outputs["logits"] = resize_like(outputs["logits"], batch["classes"])
    emphasis = _for_counting(outputs["logits"], batch) if "instances" in outputs else 1.0
    if class_weights is not None:
        emphasis = emphasis * _pixel_weights(batch["classes"], class_weights)
    loss = class_loss(outputs["logits"], batch["classes"], emphasis)
    for side in outputs.get("side_logits", ()):
        loss = loss + class_loss(side, batch["classes"], emphasis)
    if "instances" in outputs:
        planes, weights = outputs["instances"], batch["instance_weights"][:, None]
        truth = _reduced(batch["instances"] * weights, planes)
        weights = _reduced(weights, planes)
        loss = loss + _instance_loss(planes, truth / weights.clamp(min=1e-6), weights[:, 0])
    if "ground" in batch:
        logits, is_background = outputs["logits"], batch["is_background"][0]
        odds = logits[:, is_background].logsumexp(1) - logits[:, ~is_background].logsumexp(1)
        known = (batch["ground"] != NODATA).float()
        loss = loss + 2 * _binary_loss(-odds, (batch["ground"] == 0).float(), known)
    if "target" in outputs:
        logit, target = outputs["target"], batch["target"][:, None]
        truth, known = (_reduced(part.float(), logit) for part in (target == 1, target != NODATA))
        loss = loss + 0.6 * _binary_loss(logit, truth, known)
    return loss


def _reduced(planes: Tensor, output: Tensor) -> Tensor:
    return F.avg_pool2d(planes, planes.shape[-1] // output.shape[-1])


def _pixel_weights(classes: Tensor, class_weights: Tensor) -> Tensor:
    """NODATA takes the last class's weight, and adds nothing to the loss whatever its weight."""
    return class_weights[classes.long().clamp(max=len(class_weights) - 1)][:, None]


def _for_counting(logits: Tensor, batch: dict[str, Tensor]) -> Tensor:
    """A missed or an invented leaf is a wrong row however small, so the pixels of both count for more."""
    weights = batch["instance_weights"][:, None]
    nearby = F.max_pool2d(F.max_pool2d(weights, 8), 5, stride=1, padding=2)
    nearby = F.interpolate(nearby, size=weights.shape[2:]).clamp(max=1)
    truth = batch["classes"][:, None].long().clamp(max=logits.shape[1] - 1)
    wrong = 1 - logits.detach().softmax(1).gather(1, truth)
    return 1 + torch.where(nearby > 0, SMALL_LEAF_EMPHASIS * nearby, STRAY_EMPHASIS * wrong)


def class_loss(logits: Tensor, classes: Tensor, emphasis: Tensor | float = 1.0) -> Tensor:
    """Cross-entropy plus Dice over the labelled pixels of a batch: logits (B, K, H, W), classes (B, H, W)."""
    ids = torch.arange(logits.shape[1], dtype=classes.dtype, device=classes.device)[:, None, None]
    truth = (classes[:, None] == ids).float()
    labelled = (classes != NODATA).float()[:, None]
    log_probability = logits.float().log_softmax(1)
    probability = log_probability.exp() * labelled
    cross_entropy = -((log_probability * truth).sum(1, keepdim=True) * emphasis).sum() / labelled.sum().clamp(
        min=1
    )
    overlap, predicted, true = (x.sum((0, 2, 3)) for x in (probability * truth, probability, truth))
    return cross_entropy + 1 - _dice(overlap, predicted + true).mean()


def _dice(overlap: Tensor, total: Tensor) -> Tensor:
    return (2 * overlap + SMOOTHING) / (total + SMOOTHING)


def _binary_loss(logit: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    cross_entropy = F.binary_cross_entropy_with_logits(logit, truth.clamp(max=1), weights, reduction="sum")
    probability = logit.sigmoid() * weights
    dice = _dice((probability * truth).sum(), probability.sum() + (truth * weights).sum())
    return cross_entropy / weights.sum().clamp(min=1) + 1 - dice


def _instance_loss(planes: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    # An offset's error counts against its leaf's size, and small leaves count for more than their area.
    error = (planes[:, 1:] - truth[:, 1:]).abs().sum(1) * weights
    emphasis = weights.sqrt()
    offsets = (error * emphasis).sum() / emphasis.sum().clamp(min=1)
    return 1.5 * _binary_loss(planes[:, 0], truth[:, 0], emphasis) + 2 * offsets
