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
    from agriseg.field.spray.sheet import Prescription as Prescription
    from agriseg.field.summary import FieldMap as FieldMap
    from agriseg.inspection import inspect as inspect
    from agriseg.jobs.batch import Batch as Batch
    from agriseg.leaf.growth.analyse import analyse_growth as analyse_growth
    from agriseg.leaf.growth.results import Growth as Growth
    from agriseg.leaf.measure import measure_leaves as measure_leaves
    from agriseg.leaf.results import LeafMeasurements as LeafMeasurements
    from agriseg.leaf.sheet import write_sheet as write_sheet
    from agriseg.models.deepness import export_model as export_model
    from agriseg.models.model import Model as Model
    from agriseg.models.model import load_model as load_model
    from agriseg.prediction import predict as predict
    from agriseg.scoring.evaluate import evaluate as evaluate
    from agriseg.scoring.result import Evaluation as Evaluation
    from agriseg.studies.compare import compare as compare
    from agriseg.training.recipe import Recipe as Recipe
    from agriseg.training.train import train as train

_MODULES = {
    "serve_app": "app.server",
    "run_demo": "demo",
    "InputError": "errors",
    "map_field": "field.map",
    "prescribe": "field.prescribe",
    "Prescription": "field.spray.sheet",
    "FieldMap": "field.summary",
    "inspect": "inspection",
    "Batch": "jobs.batch",
    "analyse_growth": "leaf.growth.analyse",
    "Growth": "leaf.growth.results",
    "measure_leaves": "leaf.measure",
    "LeafMeasurements": "leaf.results",
    "write_sheet": "leaf.sheet",
    "export_model": "models.deepness",
    "Model": "models.model",
    "load_model": "models.model",
    "predict": "prediction",
    "evaluate": "scoring.evaluate",
    "Evaluation": "scoring.result",
    "compare": "studies.compare",
    "Recipe": "training.recipe",
    "train": "training.train",
}
_EXTRAS = {
    "compare": ("A study", "train"),
    "train": ("Training", "train"),
    "export_model": ("Exporting", "export"),
    "serve_app": ("The app", "app"),
}
"""For each function that needs an extra: what it does, and the extra."""

if not TYPE_CHECKING:  # A type checker would take `__getattr__` to allow any name.
    __all__ = list(_MODULES)

    def __dir__():
        return __all__

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'agriseg' has no attribute {name!r}")
        try:
            return getattr(import_module(f"agriseg.{_MODULES[name]}"), name)
        except ModuleNotFoundError as error:
            if name not in _EXTRAS:
                raise
            return _stand_in(name, error)

    def _stand_in(name, cause):
        """It fails only when called, so that `help(agriseg)` and `import *` work without the extra."""
        from agriseg.errors import missing_extra

        feature, extra = _EXTRAS[name]
        error = missing_extra(feature, cause.name, extra)

        def unavailable(*arguments, **options):
            raise error from cause

        unavailable.__name__, unavailable.__doc__ = name, str(error)
        return unavailable
