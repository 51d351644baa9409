"""The architecture of MSFUnet's released code, written from its description, to be timed against."""

import torch
from torch import nn

from agriseg.networks.layers import ChannelNorm, Context, ResponseNorm, conv_relu

PARAMETERS = 28_390_274


def enlarged(inputs, outputs, factor):
    return nn.Sequential(
        nn.Upsample(scale_factor=factor), nn.Conv2d(inputs, outputs, 1), nn.BatchNorm2d(outputs)
    )


class Level(nn.Module):
    def __init__(self, below, far, width):
        super().__init__()
        self.up = nn.UpsamplingBilinear2d(scale_factor=2)
        self.convs = nn.Sequential(conv_relu(below + width, width), conv_relu(width, width))
        self.near = enlarged(below, width, 2)
        self.block = nn.Sequential(
            nn.Conv2d(width, width, 7, padding=3, groups=width),
            ChannelNorm(width),
            nn.Conv2d(width, 4 * width, 1),
            nn.GELU(),
            ResponseNorm(4 * width, Context()),
            nn.Conv2d(4 * width, width, 1),
        )
        self.far = far and enlarged(far, width, 4)

    def forward(self, skip, below, far):
        near = self.near(below)
        total = self.convs(torch.cat([skip, self.up(below)], 1)) + near + self.block(near)
        return total + self.far(far).relu() if self.far else total


class AuthorsMsfUnet(nn.Module):
    def __init__(self):
        super().__init__()
        stages = [(3, 64, 2), (64, 128, 2), (128, 256, 3), (256, 512, 3), (512, 512, 3)]
        self.stages = nn.ModuleList(
            nn.Sequential(*(conv_relu(width if index else inputs, width) for index in range(count)))
            for inputs, width, count in stages
        )
        levels = [(512, None, 512), (512, 512, 256), (256, 512, 128), (128, 256, 64)]
        self.levels = nn.ModuleList(Level(*widths) for widths in levels)
        self.classifier = nn.Conv2d(64, 2, 1)
        assert sum(weight.numel() for weight in self.parameters()) == PARAMETERS

    def forward(self, x):
        *skips, below = [
            x := stage(nn.functional.max_pool2d(x, 2) if i else x) for i, stage in enumerate(self.stages)
        ]
        far = None
        for level, skip in zip(self.levels, reversed(skips), strict=True):
            far, below = below, level(skip, below, far)
        return self.classifier(below)
