"""A study's results as they lie on disk, in JSON. Every table is made from these files alone.

    study.json                         which runs make up the study
    latency.json
    runs/<run>/run.json                one training, beside its model
    runs/<run>/scores-<test set>.json  its confusion matrices

Later releases must open these files: a new field needs a default, and a new meaning needs a new version.
"""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, NonNegativeInt

from agriseg.errors import InputError, refuse_newer_format
from agriseg.jobs.outputs import whole

FORMAT_VERSION = 1
STUDY, LATENCY, RUN, MODEL = "study.json", "latency.json", "run.json", "model.agriseg"
COST_PX = 512
"""GMAC and latency are those of one square image with this side."""

type Matrix = list[list[NonNegativeInt]]
"""Pixels by true class (rows) and predicted class."""
type FileName = Annotated[str, Field(pattern=r"^\w[\w-]*$")]
type SeedTest = Literal["welch", "student", "paired"]


class Stored(BaseModel):
    format_version: int = FORMAT_VERSION

    def save(self, path: Path) -> None:
        with whole(path) as draft:
            draft.write_text(self.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            fields = json.loads(path.read_bytes())
            refuse_newer_format(fields, FORMAT_VERSION, f"{path}: these results have")
            return cls.model_validate(fields)
        except ValueError as error:
            raise InputError(
                f"{path}: this file is damaged or not agriseg's. Delete it and run the study again."
            ) from error


class Run(Stored):
    """One training. `settings` is everything that decided it, and names its folder."""

    settings: dict[str, Any]
    agriseg_version: str
    initial_weights: str
    parameters: int
    gmac: float
    seconds: float
    device: str | None = None
    curves: dict[str, list[tuple[int, float]]]
    """By step: the training `loss` and the validation `miou`."""


class Scores(Stored):
    """One run on one test set, with a matrix for each field, plant or photo."""

    classes: tuple[str, ...]
    groups: dict[str, Matrix]
    overlap: Matrix | None = None
    """By the Agriculture-Vision challenge's rule, where labels overlap."""
    outlines: dict[str, Matrix]
    """For each group, as `scoring.instances.count_outlines` gives them."""


class Latency(Stored):
    """Networks timed in one sitting, by the folder of the run whose model was used."""

    machine: str
    milliseconds: dict[str, float]


class ScoredSet(BaseModel):
    """`digest` stands for its pixels and labels, and names its files."""

    name: str
    digest: FileName
    images: int
    only_background: bool = False
    examples: list[str] = []


class Contender(BaseModel):
    name: str
    runs: dict[int, FileName]
    """Each seed's folder."""


class Index(Stored):
    """Folders of runs that are not listed here belong to earlier settings, and are kept."""

    title: str
    reference: str
    seed_test: SeedTest
    alpha: float = Field(gt=0, lt=1)
    split: str
    classes: tuple[str, ...]
    tests: list[ScoredSet] = Field(min_length=1)
    networks: list[Contender] = Field(min_length=1)
    notes: list[str] = []


def as_utf8(text: str) -> str:
    """JSON is UTF-8, and a file's name need not be."""
    return text.encode(errors="backslashreplace").decode()


def run_folder(output: Path, run: str) -> Path:
    return output / "runs" / run


def scores_file(output: Path, run: str, test: ScoredSet) -> Path:
    return run_folder(output, run) / f"scores-{test.digest}.json"


def example_file(folder: Path, test: ScoredSet, number: int, kind: str) -> Path:
    """The `image` and `labels` lie in the study's folder, and the `predicted` classes in each run's."""
    return folder / "examples" / f"{test.digest}-{number}-{kind}.png"
