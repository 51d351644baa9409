"""The settings of a training run that are not decided by the data, and the papers' own."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Literal, Self

from agriseg.errors import InputError

_POSITIVE = {
    "crop_px",
    "batch",
    "crops_per_pass",
    "epochs",
    "photo_side_px",
    "largest_gradient",
    "zoom",
    "magnification",
}
_SHARES = {
    "rare_class_share",
    "warm_up_share",
    "fixed_norm_share",
    "turn_share",
    "stretch",
    "blur_share",
    "band_dropout",
}


@dataclass(frozen=True)
class Recipe:
    crop_px: int = 160
    batch: int = 8
    """The crops behind one step of the optimiser, over all passes and processes."""
    crops_per_pass: int | None = None
    """The most that go through the network at once; their gradients add up. By default, as many as fit."""
    epochs: int | None = None
    """Go through the images in shuffled rounds, one crop from each: this many, unless a run has a limit."""
    rare_class_share: float = 0.5
    """Without `epochs`, the share of crops that are centred on a class drawn evenly, however rare it is."""
    photo_side_px: int = 384
    """Larger photos are reduced to the area of a square with this side."""

    learning_rate: float = 2e-3
    new_layer_boost: float = 1.0
    """Layers outside the encoders learn this many times faster."""
    schedule: Literal["linear", "cosine", "constant"] = "linear"
    warm_up_share: float = 0.03
    square_decay: float = 0.99
    """Adam's second beta."""
    weight_decay: float = 0.02
    largest_gradient: float = 5.0
    orthogonalise: bool = True
    fixed_norm_share: float = 0.0
    """The last share of the run, in which BatchNorm's statistics are fixed, as they are in use.

    1 keeps the ones that the network came with, where the labels are too few to measure new ones.
    """
    frozen_stride: int = 0
    """Pretrained convolutions that work at this stride or a finer one keep their weights."""
    background_weight: float = 1.0
    foreground_weight: float = 1.0
    """What a pixel of either kind counts for in the cross-entropy."""

    flips: bool = True
    """Every crop gets one of the eight flips and quarter turns."""
    turn_share: float = 0.25
    """The share of crops turned by any angle."""
    zoom: float = 1.2
    """Half the crops are enlarged or reduced by up to this factor."""
    magnification: tuple[float, float] | None = None
    """In place of `zoom`, every crop is magnified by a factor between these."""
    stretch: float = 0.0
    """A crop's proportions change by up to this share."""
    gain: float = 0.2
    band_gain: float = 0.06
    contrast: float = 0.0
    """Like the gains, the largest change as a natural logarithm."""
    hue: float = 0.0
    saturation: float = 0.0
    """Like `hue`, the largest change as a share. Both need red, green and blue."""
    blur_share: float = 0.1
    band_dropout: float = 0.3
    """How often each optional band is hidden."""

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            for number in value if isinstance(value, tuple | list) else [value]:
                if number is None or isinstance(number, str):
                    continue
                if name in _POSITIVE and not number > 0:
                    raise InputError(f"A recipe's {name} must be above 0, not {number}.")
                if name in _SHARES and not 0 <= number <= 1:
                    raise InputError(f"A recipe's {name} must be from 0 to 1, not {number}.")
                if not number >= 0:
                    raise InputError(f"A recipe's {name} must be 0 or more, not {number}.")
                if number == math.inf and name != "largest_gradient":
                    raise InputError(f"A recipe's {name} must be finite.")
        if not self.square_decay < 1:
            raise InputError(f"A recipe's square_decay must be below 1, not {self.square_decay}.")
        if self.schedule not in ("linear", "cosine", "constant"):
            raise InputError(f"A recipe's schedule is linear, cosine or constant, not {self.schedule!r}.")

    def without_augmentation(self) -> Self:
        unmoved = replace(self, flips=False, turn_share=0, zoom=1, magnification=None, stretch=0)
        return replace(unmoved, gain=0, band_gain=0, contrast=0, hue=0, saturation=0, blur_share=0)


_PLAIN_ADAM = Recipe(
    crop_px=512,
    epochs=100,
    photo_side_px=512,
    square_decay=0.999,
    weight_decay=0,
    largest_gradient=math.inf,
    orthogonalise=False,
).without_augmentation()
_AGRIFUSION = replace(
    _PLAIN_ADAM, batch=64, learning_rate=1e-3, schedule="constant", warm_up_share=0, flips=True
)

RECIPES = {
    "agrifusion": _AGRIFUSION,
    # SegFormer's usual fine-tuning. It warms up for 1,500 steps, of Agriculture-Vision's 89,000.
    "agrifusion-adamw": replace(
        _AGRIFUSION,
        learning_rate=6e-5,
        new_layer_boost=10,
        weight_decay=0.01,
        schedule="linear",
        warm_up_share=0.017,
    ),
    "msfunet": replace(
        _PLAIN_ADAM,
        batch=8,
        learning_rate=1e-4,
        schedule="cosine",
        frozen_stride=2,
        background_weight=0.7,
        foreground_weight=1.5,
        flips=True,
        magnification=(0.25, 2),
        stretch=0.3,
        gain=math.log(1.5),
        contrast=math.log(1.5),
        hue=0.1,
        saturation=0.7,
    ),
}


def recipe_called(name: str) -> Recipe:
    if name not in RECIPES:
        raise InputError(f"There is no recipe called {name!r}. Choose from: {', '.join(RECIPES)}.")
    return RECIPES[name]
