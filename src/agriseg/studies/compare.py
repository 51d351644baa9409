"""Run what is missing of a study, and make its tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from agriseg.errors import InputError
from agriseg.imagery.url import local_path
from agriseg.jobs.batch import Failure, PathLike, Progress, no_progress
from agriseg.jobs.executor import Executor, Scheduler, open_executor
from agriseg.jobs.outputs import require_writable
from agriseg.studies import stored
from agriseg.studies.digests import CACHE, Digests, digest_parts
from agriseg.studies.estimate import Estimate, estimate
from agriseg.studies.examples import choose_examples, save_truth
from agriseg.studies.gaps import Gap, find_gaps
from agriseg.studies.latency import measure_latency, models_to_time
from agriseg.studies.parts import Parts, open_parts
from agriseg.studies.report import REPORT, require_own_files, write_report
from agriseg.studies.results import NetworkResult, is_finished, read_results
from agriseg.studies.runs import Job, Runner
from agriseg.studies.setups import Setup, find_architecture, make_setup
from agriseg.studies.spec import Study, read_study
from agriseg.studies.stored import Contender, Index, ScoredSet
from agriseg.studies.tables import Table, make_tables
from agriseg.training.devices import choose_device
from agriseg.training.team import Team


@dataclass(frozen=True)
class Comparison:
    """`skipped` counts the runs that were already finished. A dry run gives `estimates` and no tables."""

    report: Path | None = None
    networks: dict[str, NetworkResult] = field(default_factory=dict)
    gaps: list[Gap] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    skipped: int = 0
    failures: list[Failure] = field(default_factory=list)
    estimates: list[Estimate] = field(default_factory=list)


def compare(
    study: PathLike | Mapping[str, Any],
    output: PathLike | None = None,
    *,
    data: PathLike | None = None,
    dry_run: bool = False,
    retime: bool = False,
    device: str = "auto",
    threads: int | None = None,
    scheduler: Scheduler = None,
    progress: Progress = no_progress,
    notify: Callable[[str], object] = lambda line: None,
) -> Comparison:
    """Train and score networks × seeds on one split, and write results, tables and a report to `output`.

    `study` is a TOML file, or a mapping with its keys, in which an `arch` may be a function. Given a folder
    of results instead, this only makes the tables again. `notify` gets a line as each run ends.
    """
    source = study if isinstance(study, Mapping) else local_path(study)
    if isinstance(source, Path) and source.is_dir():
        if not (source / stored.STUDY).is_file():
            raise InputError(f"{source}: this folder holds no study's results. Give a study's TOML file.")
        if data or dry_run:
            raise InputError(f"{source}: --data and --dry-run go with a study's TOML file, not its results.")
        _require_room(local_path(output or source))
        return _tabulate(source, Path(output or source), retime, progress)
    if output is None:
        raise InputError("A study needs a folder for its results. Pass -o DIR.")
    wanted, folder = read_study(source, None if data is None else local_path(data)), local_path(output)
    modules = (source.parent if isinstance(source, Path) else Path()).absolute()
    _require_sensible(wanted, folder, modules, str(source) if isinstance(source, Path) else "The study")
    _require_device(device if scheduler is None else "cpu")

    # Reading the data can take minutes, so a wrong address is found out first.
    with open_executor(None if dry_run else scheduler, folder) as executor:
        progress("Reading the data", 0)
        parts = open_parts(wanted)
        progress("Reading the data", 1)
        notify(parts.description)
        digests = digest_parts(parts, folder, progress)
        setups = [make_setup(wanted, each, modules, parts, digests.training) for each in wanted.networks]
        index = _index(wanted, parts, digests, setups)
        # Seed by seed, so that a study that is cut short has something of every network.
        jobs = {job.run: job for job in (Job(setup, seed) for seed in wanted.seeds for setup in setups)}
        missing = [job for run, job in jobs.items() if not is_finished(folder, run, index.tests)]
        skipped = len(jobs) - len(missing)
        runner = Runner(parts, index.tests, folder.absolute(), device, threads, progress)
        if dry_run:
            return Comparison(notes=index.notes, skipped=skipped, estimates=estimate(runner, setups, missing))
        _save_plan(folder, index, digests, parts)
        failures = _run(runner, missing, executor, notify)
    if len(failures) == len(jobs):
        raise InputError(failures[0].message)
    return replace(
        _tabulate(folder, folder, retime, progress, is_fresh=True), skipped=skipped, failures=failures
    )


def _require_room(output: Path) -> None:
    if output.is_file():
        raise InputError(f"{output}: a file of this name is in the way. Choose another -o.")
    require_own_files(output)
    require_writable(output)


def _require_sensible(study: Study, output: Path, modules: Path, where: str) -> None:
    """Refuse now what would otherwise fail after hours."""
    _require_room(output)
    for source in (study, *study.tests):
        if not source.data.exists():
            fix = "Pass --data, or correct it" if source is study else "Correct it"
            raise InputError(f"{where}: there is no data at {source.data}. {fix} in the study.")
        if output.resolve().is_relative_to(source.data.resolve()):
            raise InputError(
                f"{output}: results inside {source.data} would be read as data. Choose another -o."
            )
    for entrant in study.networks:
        try:
            find_architecture(entrant, modules)
        except InputError as error:
            raise InputError(f"{where}: {error}") from error


def _require_device(name: str) -> None:
    team = Team.from_environment()
    if team.size > 1:
        raise InputError("A study does not run under torchrun. Spread its runs with --scheduler.")
    choose_device(name, team)


def _index(study: Study, parts: Parts, digests: Digests, setups: Sequence[Setup]) -> Index:
    blank = {test.name for test in study.tests if test.only_background}
    tests = [
        ScoredSet(
            name=name,
            digest=digests.tests[name],
            images=len(data.test),
            only_background=name in blank,
            examples=[stored.as_utf8(sample.name) for sample in choose_examples(data)],
        )
        for name, data in parts.tests.items()
    ]
    shared = study.recipe_for()
    unequal = [
        f"{setup.name} trains on {setup.recipe.batch} crops of {setup.recipe.crop_px} px a step, "
        f"where the study has {shared.batch} of {shared.crop_px} px."
        for setup in setups
        if (setup.recipe.batch, setup.recipe.crop_px) != (shared.batch, shared.crop_px)
    ]
    return Index(
        title=stored.as_utf8(study.title),
        reference=study.reference or setups[0].name,
        seed_test=study.seed_test,
        alpha=study.alpha,
        split=parts.description,
        classes=parts.training.classes,
        tests=tests,
        networks=[
            Contender(name=s.name, runs={seed: Job(s, seed).run for seed in study.seeds}) for s in setups
        ],
        notes=[*map(stored.as_utf8, parts.notes), *unequal],
    )


def _save_plan(folder: Path, index: Index, digests: Digests, parts: Parts) -> None:
    for test in index.tests:
        save_truth(folder, test, parts.tests[test.name], index.classes)
    digests.save(folder / CACHE)
    index.save(folder / stored.STUDY)


def _run(
    runner: Runner, jobs: Sequence[Job], executor: Executor, notify: Callable[[str], object]
) -> list[Failure]:
    failures, progress = [], runner.progress
    work = replace(runner, progress=no_progress) if executor.spread else runner
    progress("Runs", 0)
    for done, (number, cause) in enumerate(executor.map(work, jobs, lambda job: runner.parts.paths), start=1):
        job = jobs[number]
        if cause is None:
            notify(f"Finished {done} of {len(jobs)}: {job.name}")
        else:
            failures.append(Failure(stored.run_folder(runner.output, job.run), f"{job.name}: {cause}"))
            notify(f"Failed {done} of {len(jobs)}: {failures[-1].message}")
        progress("Runs", done / len(jobs))
    return failures


def _tabulate(
    folder: Path, output: Path, retime: bool, progress: Progress, *, is_fresh: bool = False
) -> Comparison:
    """Without `is_fresh`, runs may still be going, and would spoil a timing that nobody asked for."""
    results = read_results(folder)
    if not results.networks:
        raise InputError(f"{folder}: no run is finished yet. Run the study file again to carry on.")
    timed = models_to_time(results)
    if retime and not timed:
        raise InputError(f"{folder}: its runs hold no models to time. Leave out --retime.")
    if retime or (is_fresh and any(results.networks[name].latency_ms is None for name in timed)):
        measure_latency(results, progress)
        results = read_results(folder)
    gaps = find_gaps(results)
    tables = make_tables(results, gaps)
    write_report(output, results, gaps, tables)
    return Comparison(output / REPORT, results.networks, gaps, tables, results.notes)
