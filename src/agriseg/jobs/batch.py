"""Many inputs, one at a time: a bad file is listed and the rest are still done."""

import os
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Generic, TypeAlias, TypeVar

from agriseg.errors import InputError, ModelError

Item = TypeVar("Item")
Result = TypeVar("Result")

PathLike: TypeAlias = str | os.PathLike[str]
Progress: TypeAlias = Callable[[str, float], None]
"""Called with what is being done and the share of it that is finished, from 0 to 1."""


def no_progress(task: str, share: float) -> None:
    """Show nothing."""


@dataclass(frozen=True)
class Input:
    """A file, and the name of its result: its path below the inputs' common parent, without the ending."""

    path: Path
    name: PurePosixPath


@dataclass(frozen=True)
class Failure:
    path: Path
    message: str


@dataclass(frozen=True)
class Batch(Generic[Result]):
    results: list[Result]
    failures: list[Failure]


def find_inputs(
    paths: PathLike | Iterable[PathLike], suffixes: Collection[str], output: Path | None = None
) -> list[Input]:
    """List the given files and those in the given folders, but for hidden files and the `output` folder."""
    given = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    found = (
        file for path in given for file in (_files_in(path, suffixes, output) if path.is_dir() else [path])
    )
    files = {Path(os.path.abspath(file)): file for file in found}  # noqa: PTH100 - links keep their own names
    if not files:
        raise InputError("No input was given. Name a file or a folder.")
    if len({file.drive.casefold() for file in files}) > 1:
        raise InputError(
            "The inputs lie on different drives, so their results have no names. Run once for each."
        )
    root = os.path.commonpath([file.parent for file in files])
    names = [PurePosixPath(file.relative_to(root).as_posix()) for file in files]
    stems = Counter(str(name.with_suffix("")).casefold() for name in names)
    # a.jpg and a.png keep their endings, so that their results differ.
    return [
        Input(file, name.with_suffix("") if stems[str(name.with_suffix("")).casefold()] == 1 else name)
        for file, name in zip(files.values(), names, strict=True)
    ]


def _files_in(folder: Path, suffixes: Collection[str], output: Path | None) -> list[Path]:
    skipped = output.resolve() if output and not folder.resolve().is_relative_to(output.resolve()) else None
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if file.suffix.lower() in suffixes
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
        and not (skipped and file.resolve().is_relative_to(skipped))
        and not file.is_dir()
    ]
    if not files:
        raise InputError(f"{folder}: there is no image in this folder ({', '.join(sorted(suffixes))}).")
    return files


def core_count() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Iterator[Result]:
    """Like `map`, on threads, in order, and never more than one item ahead of the workers."""
    if workers == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(workers) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def run_batch(
    work: Callable[[Input], Result],
    inputs: Sequence[Input],
    progress: Progress = no_progress,
    workers: int = 1,
) -> Batch[Result]:
    """Do `work` on every input. If there is only one, its error is raised instead of listed."""

    def attempt(item: Input) -> Result | Failure:
        try:
            return work(item)
        except (InputError, OSError) as error:
            if len(inputs) == 1 or isinstance(error, ModelError):
                raise
            is_named = str(item.path) in str(error)  # The cause may lie in another file, such as the zones.
            return Failure(item.path, str(error) if is_named else f"{item.path}: {error}")

    batch: Batch[Result] = Batch([], [])
    for done, outcome in enumerate(in_threads(attempt, inputs, workers), start=1):
        if isinstance(outcome, Failure):
            batch.failures.append(outcome)
        else:
            batch.results.append(outcome)
        progress("Files", done / len(inputs))
    return batch
