"""A network with everything but the seed that decides its training."""

import hashlib
import math
import pkgutil
import sys
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from agriseg.datasets.sample import Dataset
from agriseg.errors import InputError
from agriseg.jobs.batch import Progress
from agriseg.networks.network import PROBE_PX, Network, Task
from agriseg.networks.registry import (
    Architecture,
    architecture_name,
    bands_read,
    build_network,
    require_known,
)
from agriseg.studies.digests import digest
from agriseg.studies.parts import Parts
from agriseg.studies.spec import Entrant, Study
from agriseg.training.costs import signature
from agriseg.training.recipe import Recipe
from agriseg.training.train import TrainingResult, train


@dataclass(frozen=True)
class Setup:
    """`modules` is where a user's own network may lie. `data` is the digest of the training data."""

    entrant: Entrant
    modules: Path
    task: Task
    recipe: Recipe
    steps: int
    pretrained: bool
    gsd_m: float | None
    data: str

    @property
    def name(self) -> str:
        return self.entrant.label

    @property
    def architecture(self) -> Architecture:
        return find_architecture(self.entrant, self.modules)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """As JSON, which has no infinity."""
        recipe = asdict(self.recipe)
        return {
            "arch": architecture_name(self.architecture),
            "signature": self._signature(),
            "encoder": self.entrant.encoder,
            "encoder_weights": [_file_digest(path) for path in self.entrant.encoder_weights],
            "pretrained": self.pretrained,
            "recipe": {key: "inf" if value == math.inf else value for key, value in recipe.items()},
            "steps": self.steps,
            "gsd_m": self.gsd_m,
            "data": self.data,
        }

    @cached_property
    def digest(self) -> str:
        return digest(self.settings)[:12]

    def build(self) -> Network:
        return build_network(self.architecture, self.task, self.entrant.encoder)

    def train(
        self, data: Dataset, model: Path, seed: int, device: str, threads: int | None, progress: Progress
    ) -> TrainingResult:
        return train(
            data,
            model,
            arch=self.architecture,
            encoder=self.entrant.encoder,
            encoder_weights=self.entrant.encoder_weights,
            pretrained=self.pretrained,
            recipe=self.recipe,
            steps=self.steps,
            gsd_m=self.gsd_m,
            seed=seed,
            device=device,
            threads=threads,
            progress=progress,
        )

    def require_unchanged(self) -> None:
        """A worker keeps the module that it first imported."""
        if self._signature() != self.settings["signature"]:
            raise InputError(
                "the network differs from the one that the study began with. Restart any workers, "
                "and let its function draw random numbers from PyTorch alone."
            )

    def _signature(self) -> str:
        """A named network is known by its shapes, which a new PyTorch does not change."""
        if isinstance(self.architecture, str):
            return digest([list(parameter.shape) for parameter in self.build().parameters()])
        return signature(self.build, PROBE_PX)


def find_architecture(entrant: Entrant, modules: Path) -> Architecture:
    """A known name, or the function that a name such as `my_module:build` stands for."""
    arch = entrant.arch
    if isinstance(arch, str) and ":" in arch:
        sys.path.insert(0, str(modules))
        try:
            arch = pkgutil.resolve_name(arch)
        except Exception as error:  # The module is the user's, and may raise anything.
            raise InputError(
                f"{entrant.arch} cannot be imported ({type(error).__name__}: {error}). "
                "Write it as module:function, with the module installed or beside the study file."
            ) from error
        finally:
            sys.path.remove(str(modules))
        if not callable(arch):
            raise InputError(f"{entrant.arch} is not a function. Name one that returns a torch.nn.Module.")
    require_known(arch, entrant.encoder)
    return arch


def make_setup(study: Study, entrant: Entrant, modules: Path, parts: Parts, data: str) -> Setup:
    shared, recipe = study.recipe_for(), study.recipe_for(entrant)
    # Epochs are counted with the study's own batch, so that every network gets the same steps.
    steps = study.steps or math.ceil((shared.epochs or 1) * len(parts.training.samples) / shared.batch)
    bands = bands_read(find_architecture(entrant, modules), parts.bands)
    pretrained = entrant.pretrained
    if pretrained is None:
        pretrained = study.pretrained or bool(entrant.encoder_weights)
    return Setup(
        entrant,
        modules,
        Task(bands, parts.training.classes),
        recipe if entrant.augment else recipe.without_augmentation(),
        steps,
        pretrained,
        study.gsd_m,
        data,
    )


def _file_digest(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file of encoder_weights. Check the path.")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
