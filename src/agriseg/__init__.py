"""Weed maps, spray prescriptions and leaf measurements from crop imagery.

Each name is imported when it is first used, so that `import agriseg` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agriseg.app.server import serve_app as serve_app
    from agriseg.demo import run_demo as run_demo
    from agriseg.errors import InputError as InputError
    from agriseg.field.map import map_field as map_field
    from agriseg.field.prescribe import prescribe as prescribe
    from agriseg.inspection import inspect as inspect
    from agriseg.leaf.growth.analyse import analyse_growth as analyse_growth
    from agriseg.leaf.measure import measure_leaves as measure_leaves
    from agriseg.leaf.sheet import write_sheet as write_sheet
    from agriseg.models.deepness import export_model as export_model
    from agriseg.models.model import load_model as load_model
    from agriseg.prediction import predict as predict
    from agriseg.scoring.evaluate import evaluate as evaluate
    from agriseg.studies.compare import compare as compare
    from agriseg.training.train import train as train

_MODULES = {
    "compare": "studies.compare",
    "evaluate": "scoring.evaluate",
    "export_model": "models.deepness",
    "predict": "prediction",
    "run_demo": "demo",
    "serve_app": "app.server",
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
_EXTRAS = {
    "compare": ("A study", "train"),
    "train": ("Training", "train"),
    "export_model": ("Exporting", "export"),
    "serve_app": ("The app", "app"),
}
"""For each name that needs an extra: what it does, and the extra."""
__all__ = [name for name in _MODULES if name not in _EXTRAS]  # `import *` must work without them.

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'agriseg' has no attribute {name!r}")
        try:
            return getattr(import_module(f"agriseg.{_MODULES[name]}"), name)
        except ModuleNotFoundError as error:
            if name not in _EXTRAS:
                raise
            from agriseg.errors import InputError

            what, extra = _EXTRAS[name]
            raise InputError(
                f'{what} needs {error.name}. Install it from the agriseg folder: pip install ".[{extra}]"'
            ) from error
