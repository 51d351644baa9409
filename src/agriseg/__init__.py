"""Weed maps, spray prescriptions and leaf measurements from crop imagery.

Each name is imported when it is first used, so that `import agriseg` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agriseg.demo import run_demo as run_demo
    from agriseg.errors import InputError as InputError
    from agriseg.field.map import map_field as map_field
    from agriseg.field.prescribe import prescribe as prescribe
    from agriseg.inspection import inspect as inspect
    from agriseg.leaf.growth.analyse import analyse_growth as analyse_growth
    from agriseg.leaf.measure import measure_leaves as measure_leaves
    from agriseg.leaf.sheet import write_sheet as write_sheet
    from agriseg.models.model import load_model as load_model
    from agriseg.prediction import predict as predict
    from agriseg.scoring.evaluate import evaluate as evaluate
    from agriseg.training.train import train as train

_MODULES = {
    "evaluate": "scoring.evaluate",
    "predict": "prediction",
    "run_demo": "demo",
    "train": "training.train",
    "InputError": "errors",
    "map_field": "field.map",
    "prescribe": "field.prescribe",
    "analyse_growth": "leaf.growth.analyse",
    "inspect": "inspection",
    "load_model": "models.model",
    "measure_leaves": "leaf.measure",
    "write_sheet": "leaf.sheet",
}
__all__ = [name for name in _MODULES if name != "train"]  # `import *` must work without PyTorch.

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'agriseg' has no attribute {name!r}")
        try:
            return getattr(import_module(f"agriseg.{_MODULES[name]}"), name)
        except ModuleNotFoundError as error:
            if name != "train":
                raise
            from agriseg.errors import InputError

            raise InputError(
                f'Training needs {error.name}. Install it from the agriseg folder: pip install ".[train]"'
            ) from error
