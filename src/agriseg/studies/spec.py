"""What a study asks for, and reading it from a TOML file."""

import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from agriseg.datasets.names import read_text
from agriseg.errors import InputError
from agriseg.imagery.units import parse_length_m
from agriseg.studies.stored import SeedTest
from agriseg.training.recipe import Recipe, recipe_called

MAIN_TEST = "test"
_BACKSLASHES = "Write a path with / or in single quotes, since \\ starts an escape in double quotes."


def _beside_study(path: Path, info: ValidationInfo) -> Path:
    if re.search(r"[\x00-\x1f]", str(path)):
        raise ValueError(_BACKSLASHES)
    return Path((info.context or {}).get("folder", ""), path.expanduser()).absolute()


def _require_known_keys(given: Iterable[object], known: Iterable[str]) -> None:
    choices = list(known)
    for key in given:
        if key not in choices:
            close = get_close_matches(str(key).lower(), choices, 1)
            advice = f"Did you mean {close[0]!r}?" if close else f"The keys here are: {', '.join(choices)}."
            raise ValueError(f"there is no key {key!r}. {advice}")


def _recipe_table(given: object) -> object:
    if isinstance(given, Mapping):
        _require_known_keys(given, ["base", *(field.name for field in fields(Recipe))])
    return {"base": given} if isinstance(given, str) else given


def _entrant_table(given: object) -> object:
    return given if isinstance(given, Mapping) else {"arch": given}


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Location = Annotated[Path, AfterValidator(_beside_study)]
RecipeTable = Annotated[dict[str, Any], BeforeValidator(_recipe_table)]
"""Fields of a Recipe, and as `base` the name of the one that they change."""


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: object) -> object:
        if isinstance(given, Mapping):
            _require_known_keys(given, cls.model_fields)
        return given


class Source(_Table):
    """Labelled data, with the options of `agriseg train` for reading it."""

    data: Location
    classes: tuple[Name, ...] | None = None
    bands: tuple[Name, ...] | None = None
    sensor: Name | None = None
    labels: Location | None = None
    gsd: str | None = None

    @property
    def gsd_m(self) -> float | None:
        return None if self.gsd is None else parse_length_m(self.gsd)


class ExtraTest(Source):
    name: Name
    only_background: bool = False


class Entrant(_Table):
    """One row of the tables. What it leaves out is as the study says."""

    arch: Name | Callable[..., Any]
    name: Name | None = None
    encoder: Name | None = None
    encoder_weights: tuple[Location, ...] = ()
    pretrained: bool | None = None
    augment: bool = True
    recipe: RecipeTable = {}

    @property
    def label(self) -> str:
        arch = self.arch if isinstance(self.arch, str) else getattr(self.arch, "__name__", "own")
        return self.name or arch


class Study(Source):
    title: Name = "Study"
    networks: tuple[Annotated[Entrant, BeforeValidator(_entrant_table)], ...]
    seeds: tuple[Seed, ...] = (0, 1, 2)
    steps: PositiveInt | None = None
    recipe: RecipeTable = {}
    pretrained: bool = True
    split: Name | None = None
    split_seed: Seed = 0
    tests: tuple[ExtraTest, ...] = ()
    reference: Name | None = None
    seed_test: SeedTest = "welch"
    alpha: float = Field(default=0.05, gt=0, lt=1)

    @property
    def shares(self) -> tuple[float, ...] | None:
        """Of training, validation and test, if the data is to be split anew."""
        if self.split in (None, "given"):
            return None
        shares = re.fullmatch(r"\s*[:/]\s*".join([r"(\d*\.?\d+)"] * 3), self.split or "")
        if not shares or not all(map(float, shares.groups())):
            raise ValueError(f'split is "given", or three shares such as "8:1:1", not {self.split!r}.')
        return tuple(map(float, shares.groups()))

    def recipe_for(self, entrant: Entrant | None = None) -> Recipe:
        """One recipe serves every network, where `train` would suit one to each."""
        own = entrant.recipe if entrant else {}
        changes = dict(own if "base" in own else self.recipe | own)
        base = recipe_called(str(changes.pop("base"))) if "base" in changes else Recipe()
        try:
            return TypeAdapter(Recipe).validate_python(asdict(base) | changes)
        except ValidationError as error:
            raise ValueError(f"recipe: {_explain(error)}") from error

    @model_validator(mode="after")
    def _check(self) -> Self:
        labels = [entrant.label for entrant in self.networks]
        tests = [MAIN_TEST, *(test.name for test in self.tests)]
        for key, values in {"networks": labels, "seeds": self.seeds, "tests": tests}.items():
            if not values:
                raise ValueError(f"{key} is empty. List at least one.")
            if twice := [value for value, count in Counter(values).items() if count > 1]:
                fix = "List each once." if key == "seeds" else "Give each a name of its own."
                raise ValueError(f"{key}: {twice[0]!r} is there twice. {fix}")
        if self.reference not in (None, *labels):
            raise ValueError(f"reference: {self.reference!r} is not one of: {', '.join(labels)}.")
        if not self.steps and not self.recipe_for().epochs:
            raise ValueError("it does not say how long to train. Add a line such as steps = 400.")
        self._require_readable()
        return self

    def _require_readable(self) -> None:
        """Each of these raises if it cannot be read."""
        _ = self.shares
        for entrant in self.networks:
            self.recipe_for(entrant)
        for source in (self, *self.tests):
            _ = source.gsd_m


def read_study(source: Path | Mapping[str, Any], data: Path | None = None) -> Study:
    """Paths in a file start at its folder. `data` takes the place of the study's own."""
    if isinstance(source, Path):
        where, folder, given = str(source), source.parent, {"title": source.stem} | _parse(source)
    else:
        where, folder, given = "The study", Path(), dict(source)
    try:
        return Study.model_validate(
            given | ({"data": data.absolute()} if data else {}), context={"folder": folder}
        )
    except ValidationError as error:
        raise InputError(f"{where}: {_explain(error)}") from error
    except InputError as error:
        raise InputError(f"{where}: {error}") from error


def _parse(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path}: there is no such study file. Check the path.")
    text = read_text(path).replace("\N{NO-BREAK SPACE}", " ")  # As pasted from a web page.
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        advice = _BACKSLASHES if "\\" in text else 'Text needs straight quotes, as in data = "plots".'
        raise InputError(f"{path}: this is not valid TOML: {error}. {advice}") from error


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    # Pydantic also names the member of a union that it tried.
    steps = [step for step in first["loc"] if isinstance(step, int) or step.isidentifier()]
    place = " ".join(f"no. {step + 1}" if isinstance(step, int) else step for step in steps)
    if first["type"] == "missing":
        return f"{place} is missing. Add it."
    if first["type"] == "value_error":
        return ": ".join(filter(None, (place, str(first["ctx"]["error"]))))
    wanted = "Give a list in [ ]" if first["type"] == "tuple_type" else first["msg"]
    return f"{place}: {wanted}, not {first['input']!r:.60}."
