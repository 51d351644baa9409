"""Latency, measured while no run of the study is going: one network at a time, all in one sitting."""

import platform
import statistics
import time
from pathlib import Path

import numpy as np

from agriseg.jobs.batch import Progress, core_count
from agriseg.models.model import Model, load_model
from agriseg.models.scores import enlarge
from agriseg.studies import stored
from agriseg.studies.results import Results
from agriseg.studies.stored import Latency

FEWEST_REPEATS, MOST_REPEATS, ENOUGH_S = 3, 30, 2.0


def models_to_time(results: Results) -> dict[str, Path]:
    """One model of each network that still has one."""
    chosen = {}
    for network in results.networks.values():
        if kept := [folder for folder in network.folders.values() if (folder / stored.MODEL).exists()]:
            chosen[network.name] = kept[0] / stored.MODEL
    return chosen


def measure_latency(results: Results, progress: Progress) -> None:
    models, times = models_to_time(results), {}
    for done, path in enumerate(models.values(), start=1):
        times[path.parent.name] = _milliseconds(load_model(path))
        progress("Timing", done / len(models))
    machine = f"{core_count()} core(s), {platform.system()} {platform.machine()}"
    Latency(machine=machine, milliseconds=times).save(results.folder / stored.LATENCY)


def _milliseconds(model: Model) -> float:
    """From prepared input to every class's scores at the input's size."""
    card, size = model.card, (stored.COST_PX, stored.COST_PX)
    image = np.random.default_rng(0).standard_normal((len(card.bands), *size), np.float32)

    def seconds() -> float:
        started = time.perf_counter()
        for plane in model.run(image, card.bands)["logits"]:
            enlarge(plane, card.outputs["logits"], size, size)
        return time.perf_counter() - started

    seconds()  # The first run also loads the network.
    times: list[float] = []
    while len(times) < FEWEST_REPEATS or (len(times) < MOST_REPEATS and sum(times) < ENOUGH_S):
        times.append(seconds())
    return 1000 * statistics.median(times)
