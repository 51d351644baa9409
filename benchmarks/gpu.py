"""Train the papers' networks and their baselines on the real sets, and time each beside plain eager PyTorch.

    python benchmarks/gpu.py DATA FOLDER [--minutes N] [--only NETWORK ...]

It is meant for a GPU, with onnxruntime-gpu installed. Models and gpu.csv stay in FOLDER. To try it on a CPU:
--only msfunet-lite --minutes 0.05 --side 64 --no-pretrained

Our training rate is that of the whole loop: cutting crops, validation and checkpoints. The eager one is the
same network in float32, with cross-entropy and Adam, on one batch that is already on the device. Latency is
the median for one image, from an array in memory to logits at the image's size in memory.
"""

import argparse
import statistics
import sys
import time
import timeit
from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F
from training_accuracy import CLASSES

import agriseg
from agriseg.models.scores import enlarge
from agriseg.reports.tables import write_csv
from agriseg.training.devices import choose_device
from agriseg.training.export import load_network
from agriseg.training.recipe import RECIPES
from agriseg.training.team import Team

FIELD = ("segformer-b1", "segformer-b3", "deeplabv3", "deeplabv3plus", "cmx", "aaformer-style")
LEAF = ("unet", "u2net", "transunet", "swin-unet", "cudu-style", "cs-net")
NETWORKS = {
    # The naip tiles are 256² px.
    **dict.fromkeys(("agrifusion", "agrifusion-lite", *FIELD), ("naip", "agrifusion-adamw", 256)),
    **dict.fromkeys(("msfunet", "msfunet-lite", *LEAF), ("coffee", "msfunet", 512)),
}


def median_seconds(work):
    """After a warm-up. `work` must wait for the device."""
    started = time.monotonic()
    timeit.timeit(work, number=3)
    repeats = 30 if time.monotonic() - started < 3 else 3
    return statistics.median(timeit.repeat(work, number=1, repeat=repeats))


def eager_training_rate(model, place, crop_px, batch):
    """Images per second, at the largest batch that fits."""
    network = load_network(model).to(place).train()
    optimiser = torch.optim.Adam(network.parameters(), 1e-5)
    image = torch.randn(batch, len(model.card.bands), crop_px, crop_px, device=place)
    classes = torch.randint(len(model.card.classes), (batch, crop_px, crop_px), device=place)

    def step():
        optimiser.zero_grad()
        loss = F.cross_entropy(network(image[:batch])["logits"], classes[:batch])
        loss.backward()
        optimiser.step()
        return loss.item()

    while True:
        try:
            return batch / median_seconds(step)
        except torch.OutOfMemoryError:
            if batch == 1:
                raise
            batch //= 2


@torch.no_grad()
def latencies_ms(model, place, side_px):
    network, card = load_network(model).to(place), model.card
    image, size = torch.randn(1, len(card.bands), side_px, side_px), (side_px, side_px)

    def ours():
        logits = model.run(image[0].numpy(), card.bands)["logits"]
        return [enlarge(plane, card.outputs["logits"], size, size) for plane in logits]

    return [1000 * median_seconds(run) for run in (ours, lambda: network(image.to(place))["logits"].cpu())]


def measure(name, options, place):
    dataset, recipe_name, crop_px = NETWORKS[name]
    recipe = replace(RECIPES[recipe_name], crop_px=min(crop_px, options.side))
    result = agriseg.train(
        options.data / dataset / "train",
        options.folder / f"{name}.agriseg",
        arch=name,
        classes=CLASSES[dataset].split(","),
        recipe=recipe,
        minutes=options.minutes,
        pretrained=options.pretrained,
        device=options.device,
    )
    model = agriseg.load_model(result.model)
    # The clock may have cut the last batch short.
    rate = (result.steps - 1) * recipe.batch / result.seconds
    eager_rate = eager_training_rate(model, place, recipe.crop_px, recipe.batch)
    torch.cuda.empty_cache()  # ONNX Runtime needs the memory now.
    ours_ms, eager_ms = latencies_ms(model, place, options.side)
    miou = agriseg.evaluate(model, options.data / dataset / "test").miou
    return {
        "network": name,
        "data": dataset,
        "initial_weights": result.card.initial_weights,
        "device": result.device,
        "steps": result.steps,
        "test_miou": round(miou, 4),
        "crop_px": recipe.crop_px,
        "images_per_s": round(rate, 1),
        "eager_images_per_s": round(eager_rate, 1),
        "training_ratio": round(rate / eager_rate, 2),
        "provider": model.runtime.provider,
        "latency_side_px": options.side,
        "latency_ms": round(ours_ms, 2),
        "eager_latency_ms": round(eager_ms, 2),
        "latency_ratio": round(eager_ms / ours_ms, 2),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=5, help="for each network")
    parser.add_argument("--only", nargs="+", choices=NETWORKS, default=NETWORKS, metavar="NETWORK")
    parser.add_argument("--side", type=int, default=512, help="of the timed image, and the largest crop")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--no-pretrained", dest="pretrained", action="store_false")
    options = parser.parse_args()
    place, rows = choose_device(options.device, Team()).place, []
    for name in options.only:
        try:
            rows.append(measure(name, options, place))
        except (agriseg.InputError, torch.OutOfMemoryError) as error:
            print(f"Failed: {name}: {error}", file=sys.stderr)
            continue
        finally:
            torch.cuda.empty_cache()
        write_csv(options.folder / "gpu.csv", list(rows[0]), rows)
        print(", ".join(f"{column} {value}" for column, value in rows[-1].items()), flush=True)
    sys.exit(len(rows) < len(options.only))


if __name__ == "__main__":
    main()
