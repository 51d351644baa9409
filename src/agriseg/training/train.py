"""Train a model: check the data, plan, learn, and write the model file with its report."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from agriseg.datasets.checks import require_trainable
from agriseg.datasets.open import open_dataset
from agriseg.datasets.sample import Dataset, Region
from agriseg.datasets.split import split
from agriseg.datasets.survey import survey
from agriseg.errors import InputError
from agriseg.imagery.bands import band_names
from agriseg.jobs.batch import PathLike, Progress, no_progress
from agriseg.jobs.outputs import require_writable, whole
from agriseg.models.card import Card
from agriseg.models.model import Model, ModelLike, load_model
from agriseg.networks.network import Network, Task
from agriseg.networks.registry import build_network, require_known
from agriseg.networks.weights import load_imagenet, transfer
from agriseg.training.checkpoint import Checkpoint
from agriseg.training.export import load_network, macs_per_pixel, output_strides, save_network
from agriseg.training.labels import has_sparse_labels, names_in, require_ground, with_targets
from agriseg.training.loop import Budget, Trainer
from agriseg.training.plan import default_recipe, draft_card, make_plan
from agriseg.training.recipe import Recipe
from agriseg.training.report import write_training_report
from agriseg.training.tiles import Pool, TileReader
from agriseg.training.validation import read_held_out

DEFAULT_MINUTES = 5.0
FREE_PREPARATION_S = 15
"""Preparation beyond this comes out of the minutes, so that the process still ends on time."""


@dataclass(frozen=True)
class TrainingResult:
    """`card.scores` holds the validation scores, if any data could be held out."""

    model: Path
    report: Path
    log: Path
    card: Card
    steps: int
    interrupted: bool
    notes: list[str]


def train(
    data: PathLike | Dataset,
    output: PathLike,
    *,
    arch: str | None = None,
    classes: Sequence[str] | None = None,
    bands: Sequence[str] | None = None,
    optional_bands: Sequence[str] = (),
    labels: PathLike | None = None,
    instances: bool = False,
    target: bool = False,
    gsd_m: float | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    start_from: ModelLike | None = None,
    pretrained: bool = True,
    encoder_weights: Sequence[PathLike] = (),
    recipe: Recipe | None = None,
    card_fields: Mapping[str, object] | None = None,
    progress: Progress = no_progress,
    notify: Callable[[str], object] = lambda note: None,
) -> TrainingResult:
    """Train on a labelled folder or mosaic, and write a `.agriseg` file with a report and a log beside it.

    The options are those of `agriseg train`. `recipe` overrides the crops, augmentation and optimiser, and
    `card_fields` what the card would say, such as its scaling, scope and credits. `notify` gets each note
    as it arises, most of them before training starts.
    """
    called_at, output = time.monotonic(), Path(output)
    earlier = None if start_from is None else load_model(start_from)
    _require_sensible(output, arch, minutes, steps, seed, earlier)
    progress("Reading the data", 0)
    if not isinstance(data, Dataset):
        if instances and target:
            raise InputError("Masks mark either every leaf or the main one. Give --instances or --target.")
        data = open_dataset(
            data, classes=classes, bands=bands, labels=labels, instances=instances, gsd_m=gsd_m
        )
        data = with_targets(data) if target else data
    if earlier and data.classes == tuple(f"class_{index}" for index in range(len(earlier.card.classes))):
        data = replace(data, classes=earlier.card.classes)
    notes = require_trainable(data)
    require_ground(data)
    parts = split(data, seed=seed)
    notes += parts.notes
    if earlier and "instances" in earlier.card.outputs and not instances:
        notes.append("Without --instances, the new model counts touching leaves as one.")
    for note in notes:
        notify(note)
    images = list(survey(data).samples.values())
    plan = make_plan(images, parts.train, gsd_m, instances or target, earlier.card if earlier else None)
    plan = replace(plan, architecture=arch or plan.architecture)

    torch.default_generator.manual_seed(seed)
    network = build_network(plan.architecture, Task(plan.bands, data.classes, instances, target))
    initial_weights = _initialise(network, earlier, pretrained, [Path(path) for path in encoder_weights])
    teacher = earlier if earlier and _can_teach(earlier.card, network.task, parts.train) else None
    recipe = recipe or default_recipe(plan, network, parts.train, gently=teacher is not None)
    card = draft_card(plan, network, recipe, output_strides(network), initial_weights)
    inherited = earlier.card.model_dump(include={"credits", "terms"}) if earlier else {}
    optional = {"optional_bands": _optional(optional_bands, plan.bands, data.path)}
    card = Card.model_validate(card.model_dump() | inherited | optional | dict(card_fields or {}))

    held_out = read_held_out(TileReader(card), parts.validation, macs_per_pixel(network))
    trainer = Trainer(
        network, card, recipe, Pool(TileReader(card, teacher), parts.train, seed), held_out, seed
    )
    progress("Reading the data", 1)
    labelled = [(region.sample.name, region.class_pixels.tolist()) for region in parts.train]
    checkpoint = Checkpoint(output, (card, recipe, minutes, steps, seed, labelled))
    budget = _budget(minutes, steps, time.monotonic() - called_at)
    validation = trainer.run(budget, checkpoint, progress)

    scores = validation.scores if validation else {}
    card = card.model_copy(update={"scores": {f"validation_{name}": x for name, x in scores.items()}})
    with whole(output) as draft:
        save_network(draft, network, card)
    checkpoint.remove()
    if checkpoint.resumed:
        notes.append("Training carried on from the checkpoint of an unfinished run.")
        notify(notes[-1])
    report, log = output.with_name(f"{output.stem}-report.html"), output.with_name(f"{output.stem}-log.csv")
    write_training_report(report, log, output.stem, card, trainer, validation, notes)
    return TrainingResult(output, report, log, card, trainer.step, trainer.interrupted, notes)


def _require_sensible(
    output: Path, arch: str | None, minutes: float | None, steps: int | None, seed: int, earlier: Model | None
) -> None:
    """Refuse now what would otherwise fail after the training."""
    if output.suffix != ".agriseg" or output.is_dir():
        raise InputError(f"{output}: a model is a file whose name ends in .agriseg. Pass -o NAME.agriseg.")
    require_writable(output)
    if minutes is not None and steps is not None:
        raise InputError("Give --minutes or --steps, not both.")
    if (
        any(limit is not None and not 0 < limit < math.inf for limit in (minutes, steps))
        or not 0 <= seed < 2**63
    ):
        raise InputError("--minutes and --steps must be above 0, and --seed must be 0 or more.")
    if arch:
        require_known(arch)
    if earlier and arch not in (None, earlier.card.architecture):
        raise InputError(
            f"{earlier.path}: its network is {earlier.card.architecture}, not {arch}. Leave out --arch."
        )


def _can_teach(earlier: Card, task: Task, regions: Sequence[Region]) -> bool:
    """Whether a few outlines correct a model that already knows these classes and can read these bands."""
    return (
        has_sparse_labels(regions)
        and set(names_in(earlier, task.classes)) == set(earlier.classes)
        and set(earlier.bands) - set(earlier.optional_bands) <= set(task.bands)
    )


def _optional(names: Sequence[str], bands: Sequence[str], source: Path) -> tuple[str, ...]:
    optional = band_names(names) if names else ()
    if not set(optional) < set(bands):
        raise InputError(f"{source}: --optional-bands must name some, but not all, of: {', '.join(bands)}.")
    return optional


def _initialise(network: Network, earlier: Model | None, pretrained: bool, files: Sequence[Path]) -> str:
    """Give the network its starting weights, and say what they are."""
    if earlier:
        transfer(load_network(earlier), network, names_in(earlier.card, network.task.classes))
        return f"{earlier.name}, from {earlier.card.initial_weights}"
    return load_imagenet(network, files) if pretrained else "random"


def _budget(minutes: float | None, steps: int | None, prepared_in_s: float) -> Budget:
    if steps is not None:
        return Budget(steps=steps)
    seconds = 60 * (minutes or DEFAULT_MINUTES)
    return Budget(seconds=max(seconds - max(0, prepared_in_s - FREE_PREPARATION_S), seconds / 10))
