"""The settings of a training run that are not decided by the data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    crop_px: int = 160
    batch: int = 8
    learning_rate: float = 2e-3
    weight_decay: float = 0.02
    orthogonalise: bool = True
    fixed_norms: bool = False
    """Keep BatchNorm's statistics as they are, where the labels are too few to measure new ones."""
    warm_up_share: float = 0.03
    rare_class_share: float = 0.5
    """The share of crops that are centred on a class drawn evenly, however rare it is."""
    zoom: float = 1.2
    """Crops are enlarged or reduced by up to this factor."""
    turn_share: float = 0.25
    """The share of crops turned by any angle. All get one of the eight flips and quarter turns."""
    gain: float = 0.2
    band_gain: float = 0.06
    blur_share: float = 0.1
    band_dropout: float = 0.3
    """How often each optional band is hidden."""
