"""CMX: two MiTs that correct each other after every stage (FRM), merged by cross-attention (FFM)."""

import torch
from torch import Tensor, nn

from agriseg.networks.baselines.segformer import SegFormerHead
from agriseg.networks.mit import HEADS, MiT
from agriseg.networks.network import Encoder, Network, Outputs, Task, invisible, select_bands, visible

EMBEDDING = 256


class Rectify(nn.Module):
    """Each stream takes in the other, weighted by channel and by place."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.by_channel = self._gate(4 * width, 4 * width, 2 * width)
        self.by_place = self._gate(2 * width, width, 2)

    @staticmethod
    def _gate(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
        return nn.Sequential(
            nn.Conv2d(inputs, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, outputs, 1), nn.Sigmoid()
        )

    def forward(self, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
        both = torch.cat([a, b], 1)
        pooled = torch.cat([both.mean((2, 3), keepdim=True), both.amax((2, 3), keepdim=True)], 1)
        channel_a, channel_b = self.by_channel(pooled).chunk(2, 1)
        place_a, place_b = self.by_place(both).chunk(2, 1)
        return a + (channel_b + place_b) / 2 * b, b + (channel_a + place_a) / 2 * a


class CrossPath(nn.Module):
    """One stream's half of the cross-attention, on tokens (B, N, C)."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.head_width = heads, width // heads
        self.widen = nn.Linear(width, 2 * width)
        self.keys_values = nn.Linear(width, 2 * width, bias=False)
        self.narrow = nn.Linear(2 * width, width)
        self.norm = nn.LayerNorm(width)

    def offer(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The stream's widened tokens, and what it tells the other: a square matrix per head."""
        widened = self.widen(tokens).relu()
        keys, values = map(self._by_head, self.keys_values(widened.chunk(2, -1)[1]).chunk(2, -1))
        return widened, (keys.transpose(2, 3) @ values * self.head_width**-0.5).softmax(-2)

    def forward(self, tokens: Tensor, widened: Tensor, told: Tensor) -> Tensor:
        kept, queries = widened.chunk(2, -1)
        attended = (self._by_head(queries) @ told).transpose(1, 2).flatten(2)
        return self.norm(tokens + self.narrow(torch.cat([kept, attended], -1)))  # type: ignore[no-any-return]

    def _by_head(self, tokens: Tensor) -> Tensor:
        return tokens.reshape(tokens.shape[0], -1, self.heads, self.head_width).transpose(1, 2)


class Merge(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.path_a, self.path_b = CrossPath(width, heads), CrossPath(width, heads)
        self.direct = nn.Conv2d(2 * width, width, 1, bias=False)
        self.local = nn.Sequential(
            nn.Conv2d(2 * width, width, 1),
            nn.Conv2d(width, width, 3, padding=1, groups=width),
            nn.ReLU(),
            nn.Conv2d(width, width, 1),
            nn.BatchNorm2d(width),
        )
        self.norm = nn.BatchNorm2d(width)

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        batch, channels, height, width = a.shape
        a, b = a.flatten(2).transpose(1, 2), b.flatten(2).transpose(1, 2)
        (widened_a, from_a), (widened_b, from_b) = self.path_a.offer(a), self.path_b.offer(b)
        tokens = torch.cat([self.path_a(a, widened_a, from_b), self.path_b(b, widened_b, from_a)], -1)
        both = tokens.transpose(1, 2).reshape(batch, 2 * channels, height, width)
        return self.norm(self.direct(both) + self.local(both))  # type: ignore[no-any-return]


class Cmx(Network):
    """With one kind of band, both streams read the same."""

    crop_px = 512

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.main, self.second = (
            MiT(visible(task.bands) or task.bands),
            MiT(invisible(task.bands) or task.bands),
        )
        self.rectifiers = nn.ModuleList(Rectify(width) for width in MiT.widths)
        self.mergers = nn.ModuleList(
            Merge(width, heads) for width, heads in zip(MiT.widths, HEADS, strict=True)
        )
        self.head = SegFormerHead(MiT.widths, EMBEDDING)
        self.classifier = nn.Conv2d(EMBEDDING, len(task.channel_names), 1)

    def predict(self, image: Tensor, present: Tensor) -> Outputs:
        main, second = self.main.body, self.second.body
        a = main.patch_embed(select_bands(image, self.task.bands, self.main.bands))
        b = second.patch_embed(select_bands(image, self.task.bands, self.second.bands))
        maps = []
        for stage_a, stage_b, rectify, merge in zip(
            main.stages, second.stages, self.rectifiers, self.mergers, strict=True
        ):
            a, b = rectify(stage_a(a), stage_b(b))
            maps.append(merge(a, b))
        return self.split(self.classifier(self.head(maps)))

    def encoders(self) -> list[Encoder]:
        return self.main.published() + self.second.published()
