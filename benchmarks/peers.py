"""What users would run instead. Each is a process of its own: python benchmarks/peers.py NAME ARGUMENTS.

Weights are random, which does not change the time.
"""

import subprocess
import sys
import types
from pathlib import Path

GEOAI = ("geoai-py==0.43.1", "segmentation-models-pytorch==0.6.0")
GEOAI_WINDOWS = {"window_px": 256, "margin_px": 32, "fixed_window": True}


def fetch_geoai(folder):
    """Only its inference module is needed, and none of what the package requires."""
    if not Path(folder, "geoai").is_dir():
        options = ["-q", "--no-deps", "--target", folder]
        subprocess.run([sys.executable, "-m", "pip", "install", *options, *GEOAI], check=True)


def unet(bands):
    """A ResNet-34 U-Net of three classes, with the same weights every time."""
    import segmentation_models_pytorch as smp
    import torch

    torch.manual_seed(0)
    network = smp.Unet("resnet34", encoder_weights=None, in_channels=bands, classes=3)
    # Random scores would make every few pixels a patch, which no trained network does. So all is soil.
    network.segmentation_head[0].bias.data[0] = 1000
    return network.eval()


def geoai(folder, mosaic, output):
    """`predict_geotiff` at its defaults, with the U-Net."""
    sys.path.append(folder)
    import rasterio

    # Stand-ins skip the package's own imports, which need dozens of libraries. That is to its advantage.
    sys.modules["geoai"] = types.SimpleNamespace(__path__=[str(Path(folder, "geoai"))], __spec__=None)
    sys.modules["geoai.utils"] = types.SimpleNamespace(get_device=lambda: "cpu")
    from geoai.inference import predict_geotiff

    with rasterio.open(mosaic) as file:
        network = unet(file.count)
    predict_geotiff(network, mosaic, output, num_classes=3, verbose=False)


def pillow(folder):
    """A plain full decode of every photo."""
    from PIL import Image

    for path in Path(folder).iterdir():
        with Image.open(path) as photo:
            photo.load()


def msfunet_authors():
    """Print the seconds for one 512² photo, in the network that MSFUnet's released code builds."""
    import timeit

    import torch

    from agriseg.networks.network import Task
    from agriseg.networks.registry import build_network

    network = build_network("msfunet-compact", Task(("red", "green", "blue"), ("background", "leaf"))).eval()
    photo = torch.rand(1, 3, 512, 512)
    with torch.inference_mode():
        print(min(timeit.repeat(lambda: network.predict(photo, None), number=1, repeat=2)))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
