"""Losses. Each is a finite zero where nothing is labelled."""

import torch
import torch.nn.functional as F
from torch import Tensor

from agriseg.imagery.pixels import NODATA
from agriseg.networks.network import Outputs

SMOOTHING = 1e-5
SMALL_LEAF_EMPHASIS = 3
STRAY_EMPHASIS = 10


def total_loss(outputs: Outputs, batch: dict[str, Tensor], class_weights: Tensor | None = None) -> Tensor:
    """`outputs` are at their own strides. Only the classes are worth enlarging to the labels' size."""
    outputs = {name: planes.contiguous().float() for name, planes in outputs.items()}
    classes = batch["classes"]
    logits = _enlarged(outputs["logits"], classes)
    emphasis = _for_counting(logits, batch) if "instances" in outputs else 1.0
    if class_weights is not None:
        emphasis = emphasis * class_weights[_indices(classes, logits)]
    loss = class_loss(logits, classes, emphasis)
    for side in outputs.get("side_logits", ()):
        loss = loss + class_loss(side, classes, emphasis)
    if "instances" in outputs:
        loss = loss + _instance_loss(outputs["instances"], batch["instances"], batch["instance_weights"])
    if "ground" in batch:
        loss = loss + 2 * _ground_loss(logits, batch["ground"], batch["is_background"][0])
    if "target" in outputs:
        loss = loss + 0.6 * _target_loss(outputs["target"], batch["target"][:, None])
    return loss


def _enlarged(planes: Tensor, labels: Tensor) -> Tensor:
    """Bilinear resizing as two matrix products, which for so few planes is three times as fast."""
    if planes.shape[2:] == labels.shape[1:]:
        return planes
    down, across = (
        F.interpolate(torch.eye(small, device=planes.device)[None], large, mode="linear")[0]
        for small, large in zip(planes.shape[2:], labels.shape[1:], strict=True)
    )
    return down.T.expand(*planes.shape[:2], -1, -1) @ (planes @ across)


def _reduced(planes: Tensor, output: Tensor) -> Tensor:
    return F.avg_pool2d(planes, planes.shape[-1] // output.shape[-1])


def _indices(classes: Tensor, logits: Tensor) -> Tensor:
    """Each pixel's channel (B, 1, H, W). NODATA takes the last, and must be given no weight."""
    return classes[:, None].clamp(max=logits.shape[1] - 1).long()


def _for_counting(logits: Tensor, batch: dict[str, Tensor]) -> Tensor:
    """A missed or an invented leaf is a wrong row however small, so the pixels of both count for more."""
    weights = batch["instance_weights"][:, None]
    nearby = F.max_pool2d(F.max_pool2d(weights, 8), 5, stride=1, padding=2)
    nearby = F.interpolate(nearby, size=weights.shape[2:]).clamp(max=1)
    wrong = 1 - logits.detach().softmax(1).gather(1, _indices(batch["classes"], logits))
    return 1 + torch.where(nearby > 0, SMALL_LEAF_EMPHASIS * nearby, STRAY_EMPHASIS * wrong)


def class_loss(logits: Tensor, classes: Tensor, emphasis: Tensor | float = 1.0) -> Tensor:
    """Cross-entropy plus Dice over the labelled pixels of a batch: logits (B, K, H, W), classes (B, H, W)."""
    truth, labelled = _indices(classes, logits), (classes != NODATA).float()[:, None]
    log_probability = logits.log_softmax(1)
    log_right = log_probability.gather(1, truth)
    cross_entropy = -(log_right * (labelled * emphasis)).sum() / labelled.sum().clamp(min=1)

    def by_class(values: Tensor) -> Tensor:
        by_row = values.new_zeros(*truth.shape[:3], logits.shape[1]).scatter_add(3, truth, values)
        return by_row.sum((0, 1, 2))

    predicted = (labelled.flatten(2) @ log_probability.exp().flatten(2).mT).sum((0, 1))
    dice = _dice(by_class(log_right.exp() * labelled), predicted + by_class(labelled))
    return cross_entropy + 1 - dice.mean()


def _dice(overlap: Tensor, total: Tensor) -> Tensor:
    return (2 * overlap + SMOOTHING) / (total + SMOOTHING)


def _binary_loss(logit: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    cross_entropy = F.binary_cross_entropy_with_logits(logit, truth.clamp(max=1), weights, reduction="sum")
    probability = logit.sigmoid() * weights
    dice = _dice((probability * truth).sum(), probability.sum() + (truth * weights).sum())
    return cross_entropy / weights.sum().clamp(min=1) + 1 - dice


def _ground_loss(logits: Tensor, ground: Tensor, is_background: Tensor) -> Tensor:
    """Plant against ground as a teacher model sees it, whichever plant it is."""
    plant_odds = logits[:, ~is_background].logsumexp(1) - logits[:, is_background].logsumexp(1)
    return _binary_loss(plant_odds, (ground == 0).float(), (ground != NODATA).float())


def _target_loss(logit: Tensor, target: Tensor) -> Tensor:
    truth, known = (_reduced(part.float(), logit) for part in (target == 1, target != NODATA))
    return _binary_loss(logit, truth, known)


def _instance_loss(planes: Tensor, full_truth: Tensor, full_weights: Tensor) -> Tensor:
    weights = _reduced(full_weights, planes)
    truth = _reduced(full_truth * full_weights[:, None], planes) / weights[:, None].clamp(min=1e-6)
    # An offset's error counts against its leaf's size, and small leaves count for more than their area.
    error = (planes[:, 1:] - truth[:, 1:]).abs().sum(1) * weights
    emphasis = weights.sqrt()
    offsets = (error * emphasis).sum() / emphasis.sum().clamp(min=1)
    return 1.5 * _binary_loss(planes[:, 0], truth[:, 0], emphasis) + 2 * offsets
