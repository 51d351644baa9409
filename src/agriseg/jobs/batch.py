"""Many inputs: a bad file is listed and the rest are still done."""

import os
from collections import Counter, deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath

from agriseg.errors import ClusterError, InputError, ModelError
from agriseg.imagery.url import Location, local_path

type Refusal = InputError | OSError
"""Why one item could not be done."""
type PathLike = str | os.PathLike[str]
type Progress = Callable[[str, float], None]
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
    """An input that could not be done, and why."""

    path: Location
    message: str


@dataclass(frozen=True)
class Batch[Result]:
    """One entry for each input. `skipped` counts the results that an earlier run had already made."""

    results: list[Result]
    failures: list[Failure]
    skipped: int = 0


def listed(paths: PathLike | Iterable[PathLike]) -> list[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def find_inputs(
    paths: PathLike | Iterable[PathLike], suffixes: Collection[str], output: Path | None = None
) -> list[Input]:
    """List the given files and those in the given folders, but for hidden files and the `output` folder."""
    files: dict[Path, Path] = {}
    for path in map(local_path, listed(paths)):
        for file in _files_in(path, suffixes, output) if path.is_dir() else [path]:
            files[Path(os.path.abspath(file))] = file  # noqa: PTH100 - links keep their own names
    if not files:
        raise InputError("No input was given. Name a file or a folder.")
    if len({file.drive.casefold() for file in files}) > 1:
        raise InputError(
            "The inputs lie on different drives, so their results have no names. Run once for each."
        )
    return [Input(*pair) for pair in zip(files.values(), result_names(list(files)), strict=True)]


def result_names(files: Sequence[PurePath]) -> list[PurePosixPath]:
    """The name of each absolute path's result. See `Input`.

    An ending stays where results would otherwise share a name, as those of a.jpg and a.png would, or
    where the rest cannot name a folder on Windows.
    """
    common_depth = len(PurePath(os.path.commonpath([file.parent for file in files])).parts)
    names = [PurePosixPath(*file.parts[common_depth:]) for file in files]
    stems = [str(name).removesuffix(name.suffix) for name in names]
    uses = Counter(str(name).casefold() for name in (*names, *stems))
    return [
        name if uses[stem.casefold()] > 1 or stem.endswith((" ", ".")) else PurePosixPath(stem)
        for name, stem in zip(names, stems, strict=True)
    ]


def _files_in(folder: Path, suffixes: Collection[str], output: Path | None) -> list[Path]:
    results = output and output.resolve()
    files = []
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [
            name
            for name in subfolders
            if not name.startswith(".") and Path(parent, name).resolve() != results
        ]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    images = sorted(file for file in files if file.suffix.lower() in suffixes)
    if not images:
        raise InputError(f"{folder}: there is no image in this folder ({', '.join(sorted(suffixes))}).")
    return images


_core_limits: list[int] = []


def core_count() -> int:
    """How many cores this process may use."""
    return min([os.process_cpu_count() or 1, *_core_limits])


@contextmanager
def cores_limited_to(count: int | None) -> Iterator[None]:
    """Cap `core_count` for the whole process, for a while."""
    with ExitStack() as undo:
        if count is not None:
            _core_limits.append(count)
            undo.callback(_core_limits.remove, count)
        yield


def in_threads[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], workers: int, ahead: int = 1
) -> Generator[Result]:
    """Like `map`, on threads, in order, and never more than `ahead` items ahead of the workers.

    Closing it, or any error, waits for the work in hand and drops the rest.
    """
    if workers == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(workers)
    try:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) >= workers + ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def on_all_cores[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], task: str, progress: Progress
) -> list[Result]:
    """Every item's result, in order, with the progress told under the name `task`."""
    results = []
    for result in in_threads(work, items, core_count()):
        results.append(result)
        progress(task, len(results) / len(items))
    return results


def attempt[Item, Result](work: Callable[[Item], Result], item: Item) -> Result | Refusal:
    """The result, or the error if it concerns this item alone."""
    try:
        return work(item)
    except ModelError, ClusterError:
        raise
    except (InputError, OSError) as error:
        return error


def gather[Result](
    paths: Sequence[Location], outcomes: Iterable[tuple[int, Result | Refusal]], progress: Progress
) -> Batch[Result]:
    """Put numbered outcomes in the order of their inputs. A single input's error is raised, not listed."""
    results: dict[int, Result] = {}
    failures: dict[int, Failure] = {}
    for done, (number, outcome) in enumerate(outcomes, start=1):
        if not isinstance(outcome, InputError | OSError):
            results[number] = outcome
        elif len(paths) == 1:
            raise outcome
        else:
            failures[number] = _failure(paths[number], str(outcome))
        progress("Files", done / len(paths))
    return Batch([results[each] for each in sorted(results)], [failures[each] for each in sorted(failures)])


def _failure(path: Location, message: str) -> Failure:
    if isinstance(path, Path):
        message = message.replace(str(path.absolute()), str(path))  # A cluster's workers spell it in full.
    # The cause may lie in another file, such as the zones.
    return Failure(path, message if str(path) in message else f"{path}: {message}")


def run_batch[Result](
    work: Callable[[Input], Result], inputs: Sequence[Input], progress: Progress = no_progress
) -> Batch[Result]:
    """Do `work` on every input in turn."""
    outcomes = (attempt(work, item) for item in inputs)
    return gather([item.path for item in inputs], enumerate(outcomes), progress)
