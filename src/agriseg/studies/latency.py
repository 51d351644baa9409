"""Latency, measured while no run of the study is going: one network at a time, all in one sitting."""

import platform
import time
from pathlib import Path

import numpy as np

from agriseg.jobs.batch import Progress
from agriseg.models.model import Model, load_model
from agriseg.models.runtime import CPU
from agriseg.models.scores import enlarge
from agriseg.studies import stored
from agriseg.studies.results import Results
from agriseg.studies.stored import Latency
from agriseg.training.devices import threads_limited_to

FEWEST_REPEATS, ENOUGH_S = 3, 1.0


def models_to_time(results: Results) -> dict[str, Path]:
    """One model of each network that still has one."""
    chosen = {}
    for network in results.networks.values():
        if kept := [folder for folder in network.folders.values() if (folder / stored.MODEL).exists()]:
            chosen[network.name] = kept[0] / stored.MODEL
    return chosen


def measure_latency(results: Results, progress: Progress) -> None:
    models, times, places = models_to_time(results), {}, set()
    for done, path in enumerate(models.values(), start=1):
        model = load_model(path)
        with threads_limited_to(1):
            times[path.parent.name] = _milliseconds(model)
        places.add("one CPU core" if model.runtime.provider == CPU else str(model.runtime.provider))
        progress("Timing", done / len(models))
    machine = f"{' or '.join(sorted(places))} ({platform.system()}, {platform.machine()})"
    Latency(machine=machine, milliseconds=times).save(results.folder / stored.LATENCY)


def _milliseconds(model: Model) -> float:
    """From prepared input to every class's scores at the input's size."""
    card, size = model.card, (stored.COST_PX, stored.COST_PX)
    image = np.random.default_rng(0).standard_normal((len(card.bands), *size), np.float32)

    def run() -> None:
        for plane in model.run(image, card.bands, alone=False)["logits"]:
            enlarge(plane, card.outputs["logits"], size, size)

    run()  # The first run also loads the network.
    # A thread's own clock stands still while other programs have the core.
    clock = time.thread_time if model.runtime.provider == CPU else time.perf_counter
    started, repeats = clock(), 0
    while repeats < FEWEST_REPEATS or clock() - started < ENOUGH_S:
        run()
        repeats += 1
    return 1000 * (clock() - started) / repeats
