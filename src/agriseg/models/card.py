"""The model card: what a model eats, what it gives, and where it comes from."""

from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from agriseg.imagery.pixels import NODATA

FORMAT_VERSION = 1

Positive = Annotated[float, Field(gt=0)]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Scaling(_Frozen):
    """How band values become network input. See `agriseg.models.prepare`.

    `scene` divides by the scene's own brightness. `fixed` divides by the value that stands for white,
    which was `full_scale` in training; `typical_level` is that imagery's median as a share of it.
    """

    kind: Literal["fixed", "scene"]
    full_scale: Positive = 255
    typical_level: Positive = 0.45


class Card(_Frozen):
    """Everything needed to use a model, stored as `card.json` in its file."""

    format_version: int = FORMAT_VERSION
    architecture: str
    encoder: str | None = None
    """The timm encoder that replaces the architecture's own."""
    initial_weights: str
    bands: tuple[str, ...] = Field(min_length=1, max_length=32)
    optional_bands: tuple[str, ...] = ()
    scaling: Scaling
    gsd_m: Positive | None = None
    """The ground resolution that input is resampled to."""
    coarsest_gsd_m: Positive | None = None
    photo_side_px: int | None = Field(default=None, ge=32, le=4096)
    """Models of photos see each one whole, resized to the area of a square with this side."""
    target_side_px: int | None = Field(default=None, ge=32, le=2048)
    """The same for the main leaf, which is learned from smaller views that fit in one training crop."""
    classes: tuple[str, ...] = Field(min_length=2, max_length=NODATA)
    background: tuple[str, ...]
    window_px: int = Field(ge=32, le=2048)
    fixed_window: bool = False
    """The network pools over its whole input, so every window must have the size that it trained on."""
    margin_px: int = Field(ge=0)
    size_multiple: int = Field(ge=1, le=256)
    outputs: dict[str, Annotated[int, Field(ge=1, le=64)]]
    """Each output's stride: `logits`, and optionally `instances`, `target` and `gates`."""
    needs_rows: bool = False
    """The model tells crop from weed by the crop's rows, and so cannot where a scene has none."""
    scope: str = ""
    """The imagery that the model is meant for, in words."""
    credits: tuple[str, ...] = ()
    terms: str = ""
    scores: dict[str, float] = {}

    @property
    def is_background(self) -> NDArray[np.bool_]:
        """By class id."""
        return np.isin(self.classes, self.background)

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if "logits" not in self.outputs:
            raise ValueError("the outputs do not include logits")
        if len(set(self.classes)) < len(self.classes) or len(set(self.bands)) < len(self.bands):
            raise ValueError("a class or a band is named twice")
        if not set(self.background) <= set(self.classes) or not set(self.optional_bands) <= set(self.bands):
            raise ValueError("a background class or an optional band is not among the classes or bands")
        if self.window_px % self.size_multiple or 4 * self.margin_px > self.window_px:
            raise ValueError("the window does not fit the size multiple or the margin")
        if self.needs_rows and (len(self.classes) != 3 or self.background != self.classes[:1]):
            raise ValueError("a model that needs rows has three classes: soil, crop and weed")
        return self
