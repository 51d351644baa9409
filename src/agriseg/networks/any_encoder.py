"""Any of timm's feature encoders, brought to the strides that a decoder wants."""

import math
from collections.abc import Sequence
from typing import Any

import timm
import torch.nn.functional as F
from torch import Tensor, nn

from agriseg.errors import InputError
from agriseg.networks.encoders import Backbone
from agriseg.networks.network import Encoder

PYRAMID = (2, 4, 8, 16, 32)
"""The strides of a U-Net on a timm encoder."""


def require_timm_name(name: str) -> None:
    # timm would also take "hf-hub:..." and "local-dir:...", which a model's card must not be able to open.
    if not timm.is_model(name) or ("." in name and name not in timm.list_pretrained()):
        raise InputError(
            f"timm has no encoder called {name!r}. Give a name from timm.list_pretrained(), such as resnet34."
        )


def _nearest_stage(own_strides: Sequence[int], wanted: int) -> int:
    deepest_first = reversed(range(len(own_strides)))
    return min(deepest_first, key=lambda stage: abs(math.log(own_strides[stage] / wanted)))


class TimmEncoder(Backbone):
    """A missing stride is resized from the nearest. An encoder made for one input size runs in tiles."""

    def __init__(
        self, name: str, bands: Sequence[str], strides: Sequence[int] = (4, 8, 16, 32), **options: Any
    ) -> None:
        super().__init__(bands)
        try:
            body: Any = timm.create_model(name, in_chans=len(bands), features_only=True, **options)
        except (RuntimeError, TypeError, AssertionError) as error:
            raise InputError(
                f"The encoder {name} cannot give this network its feature maps ({error}). "
                "Choose another, such as resnet34."
            ) from error
        self.body = body
        own_strides, own_widths = body.feature_info.reduction(), body.feature_info.channels()
        self.picks = [_nearest_stage(own_strides, stride) for stride in strides]
        self.strides, self.widths = strides, [own_widths[i] for i in self.picks]
        about = body.pretrained_cfg
        self.name = about.get("hf_hub_id", name).removeprefix("timm/")
        self.native_px = about["input_size"][-1]
        self.tile_px = self.native_px // 32 * 32 if about.get("fixed_input_size") else None

    def forward(self, x: Tensor) -> list[Tensor]:
        if self.tile_px is None:
            return self._maps(x, x.shape[2:])
        tile, (height, width) = self.tile_px, x.shape[2:]
        rows, cols = (height + tile - 1) // tile, (width + tile - 1) // tile
        x = F.pad(x, (0, cols * tile - width, 0, rows * tile - height))
        bands = len(self.bands)
        tiles = x.reshape(-1, bands, rows, tile, cols, tile).permute(0, 2, 4, 1, 3, 5).flatten(0, 2)
        maps = self._maps(F.interpolate(tiles, size=self.native_px, mode="bilinear"), (tile, tile))
        joined = []
        for tiled, channels, stride in zip(maps, self.widths, self.strides, strict=True):
            side = tile // stride
            grid = tiled.reshape(-1, rows, cols, channels, side, side).permute(0, 3, 1, 4, 2, 5)
            whole = grid.reshape(-1, channels, rows * side, cols * side)
            joined.append(whole[:, :, : height // stride, : width // stride])
        return joined

    def _maps(self, x: Tensor, size: Sequence[int]) -> list[Tensor]:
        stages, maps = self.body(x), []
        channels_last = getattr(self.body, "output_fmt", None) == "NHWC"
        for pick, stride in zip(self.picks, self.strides, strict=True):
            stage = stages[pick].permute(0, 3, 1, 2) if channels_last else stages[pick]
            wanted = (size[0] // stride, size[1] // stride)
            fits = stage.shape[3] == wanted[1]
            maps.append(stage if fits else F.interpolate(stage, size=wanted, mode="bilinear"))
        return maps

    def published(self) -> list[Encoder]:
        # timm wraps some encoders whole, as `model`.
        module = getattr(self.body, "model", self.body)
        stem = next(layer for layer in module.modules() if isinstance(layer, nn.Conv2d))
        return [Encoder(self.name, module, stem, self.bands)]
