"""SegFormer's encoder, the Mix Transformer (MiT), and the checkpoints that fit it."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from timm.models.pvt_v2 import PyramidVisionTransformerV2
from torch import Tensor, nn

from agriseg.networks.encoders import Backbone
from agriseg.networks.layers import stage_maps
from agriseg.networks.network import Encoder, State

DEPTHS = {"b1": (2, 2, 2, 2), "b3": (3, 4, 18, 3)}
HEADS = (1, 2, 5, 8)

_TRANSFORMERS_TO_NVIDIA = {
    "attention.self.query": "attn.q",
    "attention.self.key": "attn.k",
    "attention.self.value": "attn.v",
    "attention.self.sr": "attn.sr",
    "attention.self.layer_norm": "attn.norm",
    "attention.output.dense": "attn.proj",
    "mlp.dense": "mlp.fc",
    "layer_norm_": "norm",
    "layer_norm": "norm",
    "patch_embeddings": "patch_embed",
}
_STAGE_PARTS = {"patch_embed": "downsample", "block": "blocks", "norm": "norm"}
# NVIDIA's own files count stages from 1 (block1.), and those of transformers from 0 (block.0.).
_NVIDIA_KEY = re.compile(r"(?:\w+\.)*?(patch_embed|block|norm)(?:(\d)|\.(\d))\.(.+)")


class _ConvolutionalMlp(nn.Module):
    """A block's feed-forward part on maps rather than tokens, so that its wide middle is never transposed."""

    def __init__(self, mlp: Any) -> None:
        super().__init__()
        self.mlp = mlp

    def forward(self, tokens: Tensor, size: Sequence[int]) -> Tensor:
        first, last = self.mlp.fc1, self.mlp.fc2
        x = tokens.transpose(1, 2).reshape(-1, first.in_features, size[0], size[1])
        x = self.mlp.act(self.mlp.dwconv(F.conv2d(x, first.weight[..., None, None], first.bias)))
        return F.conv2d(x, last.weight[..., None, None], last.bias).flatten(2).transpose(1, 2)


class MiT(Backbone):
    """PVTv2 with narrower feed-forward layers."""

    widths, strides = (64, 128, 320, 512), (4, 8, 16, 32)

    def __init__(self, bands: Sequence[str], size: str = "b1") -> None:
        super().__init__(bands)
        self.size = size
        norm: Any = partial(nn.LayerNorm, eps=1e-6)
        self.body = PyramidVisionTransformerV2(
            in_chans=len(bands),
            num_classes=0,
            depths=DEPTHS[size],
            embed_dims=self.widths,
            num_heads=HEADS,
            mlp_ratios=(4, 4, 4, 4),
            drop_path_rate=0.1,
            norm_layer=norm,
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        return stage_maps(self.body.stages, self.body.patch_embed(x))

    def fold(self) -> None:
        stages: Any = self.body.stages
        for block in (block for stage in stages for block in stage.blocks):
            block.mlp = _ConvolutionalMlp(block.mlp)

    def published(self) -> list[Encoder]:
        stem = self.body.patch_embed.proj
        return [Encoder(f"pvt_v2_{self.size}.in1k", self.body, stem, self.bands, self._translate)]

    def _translate(self, published: State) -> State:
        state = _from_nvidia(published) if is_nvidia_mit(published) else published
        own = self.body.state_dict()
        if any(".blocks." in key and key not in own for key in state):
            return {}  # A deeper size.
        # PVTv2 has twice MiT's hidden units in its first two stages.
        return {
            key: tensor[tuple(map(slice, own[key].shape))] if ".mlp." in key else tensor
            for key, tensor in state.items()
            if key in own
        }


def is_nvidia_mit(state: State) -> bool:
    return any(".dwconv.dwconv." in key for key in state)


def _from_nvidia(published: State) -> State:
    """A MiT or SegFormer checkpoint, as NVIDIA or transformers saved it, in timm's names."""
    state = {}
    for key, tensor in published.items():
        for theirs, nvidias in _TRANSFORMERS_TO_NVIDIA.items():
            key = key.replace(theirs, nvidias)
        if match := _NVIDIA_KEY.fullmatch(key.replace("dwconv.dwconv", "dwconv")):
            part, from_one, from_zero, rest = match.groups()
            stage = int(from_one) - 1 if from_one else int(from_zero)
            is_stem = part == "patch_embed" and stage == 0
            place = "patch_embed" if is_stem else f"stages.{stage}.{_STAGE_PARTS[part]}"
            state[f"{place}.{rest}"] = tensor
    for key in [key for key in state if ".attn.k." in key]:
        state[key.replace(".k.", ".kv.")] = torch.cat([state.pop(key), state.pop(key.replace(".k.", ".v."))])
    return state
