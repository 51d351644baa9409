"""DeepLabV3 and DeepLabV3+: the decoders of segmentation-models-pytorch, at its defaults."""

from typing import Any

from torch import Tensor, nn

from agriseg.networks.any_encoder import TimmEncoder
from agriseg.networks.baselines.parts import Baseline, visible_if_any
from agriseg.networks.layers import ChannelNorm
from agriseg.networks.network import Task

WIDTH = 256


class DeepLab(Baseline):
    crop_px = 320

    def __init__(self, task: Task, encoder: str = "resnet50.a1_in1k", *, plus: bool) -> None:
        from segmentation_models_pytorch.decoders.deeplabv3 import decoder

        strides = (4, 16) if plus else (8,)
        super().__init__(
            task, TimmEncoder(encoder, visible_if_any(task.bands), strides, output_stride=strides[-1])
        )
        aspp = {
            "out_channels": WIDTH,
            "atrous_rates": (12, 24, 36),
            "aspp_separable": plus,
            "aspp_dropout": 0.5,
        }
        widths = self.backbone.widths
        self.decoder: Any = (
            decoder.DeepLabV3PlusDecoder([0, 0, *widths], encoder_depth=5, output_stride=16, **aspp)
            if plus
            else decoder.DeepLabV3Decoder(widths[0], **aspp)
        )
        # BatchNorm over one pooled value per image fails on a batch of one, and is noise on a batch of two.
        pooling = next(layer for layer in self.decoder.modules() if isinstance(layer, decoder.ASPPPooling))
        pooling[2] = ChannelNorm(WIDTH)
        self.classifier = nn.Conv2d(WIDTH, len(task.channel_names), 1)

    def decode(self, maps: list[Tensor]) -> Tensor:
        # The decoders count their maps from stride 1, and use neither of the first two.
        return self.decoder([None, None, *maps])  # type: ignore[no-any-return]
