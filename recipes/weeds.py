"""Train the bundled `weeds` model, on generated fields alone.

python recipes/weeds.py src/agriseg/models/bundled/weeds.agriseg --minutes 12
"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import typer
from numpy.typing import NDArray

import agriseg
from agriseg.datasets.sample import Dataset, Labels, Sample
from agriseg.imagery.pixels import ArrayImagery, Pixels
from agriseg.jobs.batch import core_count
from agriseg.models.prepare import network_input, rescale
from agriseg.models.scaling import band_divisors
from agriseg.simulation.field import BANDS, CLASSES, simulate_field
from agriseg.simulation.field_camera import photograph
from agriseg.simulation.texture import log_uniform

GSD_M = 0.01
SCENE_PX, CROP_PX = 288, 256
MODEL_BANDS = ("red", "green", "blue", "nir")
CLOSE_UP_SHARE = 0.4
"""Imagery without a georeference runs at its own size, which may be far finer than the card's."""
VALIDATION_SCENES = 48
BAND_DROPOUT = 0.4
SOIL_BIAS = -1.0
"""Without it, plants come out 14% smaller than in the labels of the WeedMap training mosaics."""
OPTIONAL_BANDS = ("blue", "nir")

CARD = {
    "scaling": {"kind": "scene"},
    "coarsest_gsd_m": 0.04,
    "needs_rows": True,
    "window_px": 1024,  # Rows show better in a wider view.
    "scope": (
        "Crops in rows 0.3 to 1.5 m apart, from plants about 12 cm across until they cover half the ground, "
        "seen at 4 cm per pixel or finer (best at 1 to 2 cm). Not for cereals, closed canopy or stubble."
    ),
    "credits": ("Trained on generated fields alone, from an ImageNet encoder (timm, Apache-2.0).",),
    "terms": "Apache-2.0",
}


def generate(seed: tuple[int, ...], side_px: int = SCENE_PX) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    rng = np.random.default_rng(seed)
    close_up = rng.random() < CLOSE_UP_SHARE
    gsd_m = log_uniform(rng, 0.002, 0.005) if close_up else log_uniform(rng, 0.008, 0.012)
    scene = simulate_field(rng, side_px, side_px, gsd_m)
    counts = photograph(rng, scene)[[BANDS.index(band) for band in MODEL_BANDS]]
    # People outline a small plant as one shape, a little outside its leaves.
    return counts, scene.classes(smoothing_px=1.2, least_cover=0.37 if close_up else 0.42)


def as_sample(name: str, counts: NDArray[np.uint8], classes: NDArray[np.uint8]) -> Sample:
    # Every scene claims the card's resolution, so that none is resampled.
    imagery = ArrayImagery(Path(name), MODEL_BANDS, Pixels(counts, np.ones(classes.shape, bool)), GSD_M)
    return Sample(name, name, lambda: imagery, lambda window: Labels(classes[window.slices]))


def calibrate(path: Path, scenes: list[tuple[NDArray[np.uint8], NDArray[np.uint8]]]) -> None:
    """Measure BatchNorm's statistics anew on large scenes, and add SOIL_BIAS.

    Those from training reflect its last few batches and the padding around small crops. With them, long
    regular rows excite the network so much that it paints crop over the soil between them.
    """
    import torch

    from agriseg.training.export import load_network, save_network

    model, rng = agriseg.load_model(path), np.random.default_rng(0)
    network, images = load_network(model).train(), []
    present = np.array(
        [[b not in OPTIONAL_BANDS or rng.random() > BAND_DROPOUT for b in MODEL_BANDS] for _ in scenes]
    )
    for (counts, classes), has_band in zip(scenes, present, strict=True):
        imagery = as_sample("scene", counts, classes).open_image()
        divisors = list(band_divisors(model.card.scaling, imagery, MODEL_BANDS).values())
        pixels = rescale(Pixels(counts, np.ones(classes.shape, bool)), divisors, classes.shape)
        images.append(network_input(pixels, MODEL_BANDS, classes.shape) * has_band[:, None, None])
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.reset_running_stats()
            layer.momentum = None
    with torch.no_grad():
        inputs = torch.tensor(np.stack(images)), torch.tensor(present).float()
        for batch in zip(*(tensor.split(12) for tensor in inputs), strict=True):
            network(*batch)
        network.classifier.get_parameter("bias")[CLASSES.index("soil")] += SOIL_BIAS
    save_network(path, network.eval(), model.card)


def main(
    output: Path,
    minutes: float = 12,
    scenes: int = 2000,
    seed: int = 0,
    start_from: Path | None = None,
    learning_rate: float = 2e-3,
) -> None:
    with ProcessPoolExecutor(core_count()) as pool:
        generated = pool.map(generate, [(seed, index) for index in range(scenes)], chunksize=16)
        samples = tuple(as_sample(f"scene-{index}", *scene) for index, scene in enumerate(generated))
        large = list(pool.map(partial(generate, side_px=512), [(seed, index, 1) for index in range(60)]))

    result = agriseg.train(
        Dataset(Path("generated"), CLASSES, samples[VALIDATION_SCENES:], samples[:VALIDATION_SCENES]),
        output,
        arch="agrifusion-lite",
        optional_bands=OPTIONAL_BANDS,
        minutes=minutes,
        seed=seed,
        start_from=start_from,
        recipe=agriseg.Recipe(
            crop_px=CROP_PX,
            batch=5,
            learning_rate=learning_rate,
            turn_share=0,
            gain=0.35,
            blur_share=0,
            band_dropout=BAND_DROPOUT,
        ),
        card_fields=CARD,
    )
    calibrate(output, large)
    print(result.steps, "steps", result.card.scores)


if __name__ == "__main__":
    typer.run(main)
