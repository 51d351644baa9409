"""Train a model: check the data, plan, learn, and write the model file with its report."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from agriseg.datasets.checks import require_trainable
from agriseg.datasets.open import open_dataset
from agriseg.datasets.sample import Dataset
from agriseg.datasets.split import Split, split
from agriseg.datasets.survey import survey
from agriseg.errors import InputError
from agriseg.imagery.bands import band_names, in_order
from agriseg.imagery.url import local_path
from agriseg.jobs.batch import PathLike, Progress, listed, no_progress
from agriseg.jobs.outputs import require_writable, whole
from agriseg.jobs.resume import file_stamp
from agriseg.models.card import Card
from agriseg.models.model import Model, ModelLike, load_model
from agriseg.networks.network import Network, Task
from agriseg.networks.registry import Architecture
from agriseg.training.checkpoint import Checkpoint
from agriseg.training.costs import macs_per_pixel
from agriseg.training.devices import Device, choose_device, threads_limited_to
from agriseg.training.export import output_strides, save_network
from agriseg.training.feed import Feed
from agriseg.training.labels import require_ground, with_targets
from agriseg.training.learner import Learner
from agriseg.training.loop import REJOIN_SHARE, Budget, Trainer
from agriseg.training.optimiser import freeze_early_layers
from agriseg.training.plan import Plan, default_recipe, draft_card, fitted, make_plan
from agriseg.training.recipe import Recipe, recipe_called
from agriseg.training.report import write_training_report
from agriseg.training.rows import goes_by_rows
from agriseg.training.start import Start
from agriseg.training.team import Team
from agriseg.training.tiles import TileReader
from agriseg.training.validation import Validation, read_held_out

DEFAULT_MINUTES = 5.0
FREE_PREPARATION_S = 15
"""Preparation beyond this comes out of the minutes, so that the process still ends on time."""


@dataclass(frozen=True)
class TrainingResult:
    """`card` names the initial weights, and holds the validation scores if any data could be held out."""

    model: Path
    report: Path
    log: Path
    card: Card
    steps: int
    seconds: float
    curve: list[dict[str, float]]
    """The log's rows: `step`, `seconds`, `loss` and, in some of them, the validation scores."""
    recipe: Recipe
    device: str
    interrupted: bool
    notes: list[str]
    is_writer: bool
    """Under torchrun every process gets the result, but only one has written the files."""


def train(
    data: PathLike | Dataset,
    output: PathLike,
    *,
    arch: Architecture | None = None,
    encoder: str | None = None,
    classes: Sequence[str] | None = None,
    bands: Sequence[str] | None = None,
    sensor: str | None = None,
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
    encoder_weights: PathLike | Sequence[PathLike] = (),
    recipe: Recipe | str | None = None,
    augment: bool = True,
    device: str = "auto",
    threads: int | None = None,
    card_fields: Mapping[str, object] | None = None,
    progress: Progress = no_progress,
    notify: Callable[[str], object] = lambda note: None,
) -> TrainingResult:
    """Train on a labelled folder or mosaic, and write a `.agriseg` file with a report and a log beside it.

    The options are those of `agriseg train`. `arch` may also be a function from a `Task` to a module, and
    `recipe` a `Recipe`. `card_fields` override what the card would say, such as its scaling, scope and
    credits. `notify` gets each note as it arises, most of them before training starts.
    """
    called_at, output, team = time.monotonic(), local_path(output), Team.from_environment()
    earlier = None if start_from is None else load_model(start_from)
    _require_sensible(output, minutes, steps, seed, threads, team)
    start = Start(arch, encoder, earlier, pretrained, [Path(path) for path in listed(encoder_weights)])
    start.require_possible()
    given = recipe_called(recipe) if isinstance(recipe, str) else recipe
    where = choose_device(device, team)
    team.connect(where.place)
    notes = _Notes(notify if team.leads else None)
    progress = progress if team.leads else no_progress

    with threads_limited_to(threads):
        progress("Reading the data", 0)
        if not isinstance(data, Dataset):
            naming = {"classes": classes, "bands": bands, "sensor": sensor}
            data = _open(data, target, instances=instances, labels=labels, gsd_m=gsd_m, **naming)
        data, parts = _checked_and_split(data, earlier, instances, seed, notes)
        plan = _plan(data, parts, start, given or Recipe(), gsd_m, instances or target, notes)
        network, initial_weights = start.build(plan, Task(plan.bands, data.classes, instances, target), seed)
        teacher = start.teacher(network.task, parts.train)

        used = given or default_recipe(
            network, plan.gsd_m, gently=bool(teacher), gpu=where.is_gpu, processes=team.size
        )
        if not isinstance(recipe, Recipe):
            used = fitted(used, plan, parts.train)
        if not augment:
            used = used.without_augmentation()
        if used.epochs and minutes is None and steps is None:
            steps = math.ceil(used.epochs * len(parts.train) / used.batch)
            notes.add(f"The recipe's {used.epochs} epochs are {steps:,} steps. For fewer, pass --steps.")
        card = draft_card(plan, network, used, output_strides(network), initial_weights)
        optional = _optional(optional_bands, plan.bands, data.path)
        card = start.finished_card(card, {"optional_bands": optional, **(card_fields or {})})
        if teacher and goes_by_rows(card, teacher, parts.train):
            card = card.model_copy(update={"needs_rows": True, "window_px": teacher.card.window_px})

        trainer = _prepare(network, TileReader(card, teacher), used, parts, seed, where, team)
        checkpoint = _checkpoint(output, trainer, parts, (minutes, steps, seed), _files_read(data, start))
        progress("Reading the data", 1)
        budget = team.leaders(_budget(minutes, steps, time.monotonic() - called_at))
        return _finish(output, trainer, trainer.run(budget, checkpoint, progress), checkpoint, notes)


class _Notes:
    """Kept for the report, and told at once."""

    def __init__(self, notify: Callable[[str], object] | None) -> None:
        self.kept: list[str] = []
        self._notify = notify

    def add(self, *notes: str) -> None:
        for note in notes:
            self.kept.append(note)
            if self._notify:
                self._notify(note)


def _require_sensible(
    output: Path, minutes: float | None, steps: int | None, seed: int, threads: int | None, team: Team
) -> None:
    """Refuse now what would otherwise fail after the training."""
    if output.suffix != ".agriseg" or output.is_dir():
        raise InputError(f"{output}: a model is a file whose name ends in .agriseg. Pass -o NAME.agriseg.")
    if team.leads:
        require_writable(output)
    if minutes is not None and steps is not None:
        raise InputError("Give --minutes or --steps, not both.")
    limits = [limit for limit in (minutes, steps, threads) if limit is not None]
    if not all(0 < limit < math.inf for limit in limits) or not 0 <= seed < 2**63:
        raise InputError("--minutes, --steps and --threads must be above 0, and --seed must be 0 or more.")


def _open(path: PathLike, target: bool, *, instances: bool, **options: Any) -> Dataset:
    if instances and target:
        raise InputError("Masks mark either every leaf or the main one. Give --instances or --target.")
    data = open_dataset(path, instances=instances, **options)
    return with_targets(data) if target else data


def _checked_and_split(
    data: Dataset, earlier: Model | None, instances: bool, seed: int, notes: _Notes
) -> tuple[Dataset, Split]:
    if earlier and data.classes == tuple(f"class_{index}" for index in range(len(earlier.card.classes))):
        data = replace(data, classes=earlier.card.classes)
    found = require_trainable(data)
    require_ground(data)
    parts = split(data, seed=seed)
    notes.add(*found, *parts.notes)
    if earlier and "instances" in earlier.card.outputs and not instances:
        notes.add("Without --instances, the new model counts touching leaves as one.")
    return data, parts


def _plan(
    data: Dataset,
    parts: Split,
    start: Start,
    recipe: Recipe,
    gsd_m: float | None,
    of_leaves: bool,
    notes: _Notes,
) -> Plan:
    tested = set(data.test)
    images = [image for sample, image in survey(data).samples.items() if sample not in tested]
    earlier = start.earlier.card if start.earlier else None
    for_data = make_plan(images, parts.train, gsd_m, of_leaves, earlier, recipe.photo_side_px)
    plan = start.applied_to(for_data)
    if unread := [band for band in for_data.bands if band not in plan.bands]:
        notes.add(f"{plan.architecture} does not read {', '.join(unread)}.")
    return plan


def _optional(names: Sequence[str], bands: Sequence[str], source: Path) -> tuple[str, ...]:
    optional = band_names(in_order(names) or ())
    if not set(optional) < set(bands):
        raise InputError(f"{source}: --optional-bands must name some, but not all, of: {', '.join(bands)}.")
    return optional


def _prepare(
    network: Network, reader: TileReader, recipe: Recipe, parts: Split, seed: int, device: Device, team: Team
) -> Trainer:
    card = reader.card
    if recipe.batch < team.size:
        raise InputError(f"{team.size} processes cannot share batches of {recipe.batch} crops. Start fewer.")
    if recipe.crop_px % network.size_multiple:
        raise InputError(
            f"The recipe's crop_px must be a multiple of {network.size_multiple} for this network."
        )
    if recipe.frozen_stride and card.initial_weights != "random":
        freeze_early_layers(network, recipe.frozen_stride)
    untaught = TileReader(card) if reader.teacher else reader
    held_out = read_held_out(untaught, parts.validation, macs_per_pixel(network), on_gpu=device.is_gpu)
    feed = partial(Feed, reader, recipe=recipe, seed=seed, device=device, team=team)
    of_all = partial(feed, parts.train + parts.rejoining) if parts.rejoining else None
    return Trainer(Learner(network, card, recipe, device, team), card, feed(parts.train), held_out, of_all)


def _files_read(data: Dataset, start: Start) -> list[Path]:
    images = [image.path for image in survey(data).samples.values()]
    labels = [sample.label_file for sample in data.every_sample if sample.label_file]
    return [*images, *labels, *start.weight_files, *([start.earlier.path] if start.earlier else [])]


def _checkpoint(
    output: Path, trainer: Trainer, parts: Split, options: object, files: Sequence[Path]
) -> Checkpoint:
    labelled = [(region.sample.name, region.class_pixels.tolist()) for region in parts.train]
    shapes = [(name, tensor.shape) for name, tensor in trainer.network.state_dict().items()]
    run = repr((trainer.card, trainer.recipe, options, labelled, shapes, len(trainer.held_out)))
    if len(set(trainer.team.gather(run))) > 1:
        raise InputError(
            "The processes do not have the same data and options. Give every machine the same copy of the "
            "data and the same command."
        )
    # Each machine's copy of the files has its own stamps, but only the leader keeps a checkpoint.
    return Checkpoint(output, (run, [file_stamp(file) for file in dict.fromkeys(files)]))


def _budget(minutes: float | None, steps: int | None, prepared_in_s: float) -> Budget:
    if steps is not None:
        return Budget(steps=steps)
    seconds = 60 * (minutes or DEFAULT_MINUTES)
    return Budget(seconds=max(seconds - max(0, prepared_in_s - FREE_PREPARATION_S), seconds / 10))


def _finish(
    output: Path, run: Trainer, validation: Validation | None, checkpoint: Checkpoint, notes: _Notes
) -> TrainingResult:
    scores = validation.scores if validation else {}
    card = run.card.model_copy(update={"scores": {f"validation_{name}": x for name, x in scores.items()}})
    report, log = output.with_name(f"{output.stem}-report.html"), output.with_name(f"{output.stem}-log.csv")
    if run.rejoined:
        notes.add(
            f"The validation scores are from {REJOIN_SHARE:.0%} of the way through. After that the "
            "validation data was trained on too, as it is too much to do without."
        )
    if run.resumed:
        notes.add("Training carried on from the checkpoint of an unfinished run.")
    if run.team.leads:
        with whole(output) as draft:
            save_network(draft, run.network.cpu(), card)
        checkpoint.remove()
        write_training_report(report, log, output.stem, card, run, validation, notes.kept)
    run.team.gather(None)  # No process returns before the files are there.
    return TrainingResult(
        output,
        report,
        log,
        card,
        steps=run.step,
        seconds=run.seconds,
        curve=run.log.rows,
        recipe=run.recipe,
        device=run.learner.device.name,
        interrupted=run.interrupted,
        notes=notes.kept,
        is_writer=run.team.leads,
    )
