"""The fast forms of the loss and the optimiser, against their definitions."""

import pytest
import torch
import torch.nn.functional as F

from agriseg.training.losses import SMOOTHING, total_loss
from agriseg.training.optimiser import Muon


@pytest.mark.parametrize("stride", [1, 2, 8])
def test_the_loss_is_cross_entropy_plus_dice_of_the_enlarged_logits(stride):
    torch.manual_seed(0)
    small = torch.randn(2, 4, 16 // stride, 24 // stride, requires_grad=True)
    classes = torch.randint(3, (2, 16, 24))  # The fourth class is absent.
    classes[0, :5] = 255
    known = classes != 255
    logits = F.interpolate(small, (16, 24), mode="bilinear").permute(0, 2, 3, 1)[known]
    probability, truth = logits.softmax(1), F.one_hot(classes[known], 4)
    dice = (2 * (probability * truth).sum(0) + SMOOTHING) / ((probability + truth).sum(0) + SMOOTHING)
    expected = F.cross_entropy(logits, classes[known]) + 1 - dice.mean()

    loss = total_loss({"logits": small}, {"classes": classes.byte()})
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(torch.autograd.grad(loss, small), torch.autograd.grad(expected, small))


@pytest.mark.parametrize("shape", [(4, 8, 3, 3), (32, 4, 1, 1)])
def test_muon_moves_against_the_gradient_about_equally_in_all_its_directions(shape):
    torch.manual_seed(0)
    weight = torch.zeros(shape, requires_grad=True)
    weight.grad = torch.randn(shape)
    Muon([{"params": [weight]}], lr=1, weight_decay=0).step()
    left, _, right = torch.linalg.svd(weight.grad.flatten(1), full_matrices=False)
    moved = left.T @ -weight.detach().flatten(1) @ right.T / (0.2 * max(weight.flatten(1).shape) ** 0.5)
    torch.testing.assert_close(moved, moved.diagonal().diag(), atol=1e-4, rtol=0)
    assert moved.diagonal().tolist() == pytest.approx([0.95] * 4, abs=0.3)
