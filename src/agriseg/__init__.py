"""Weed maps, spray prescriptions and leaf measurements from crop imagery.

Each name is imported when it is first used, so that `import agriseg` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agriseg.errors import InputError as InputError
    from agriseg.models.model import load_model as load_model

_MODULES = {
    "InputError": "errors",
    "load_model": "models.model",
}
__all__ = list(_MODULES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'agriseg' has no attribute {name!r}")
        return getattr(import_module(f"agriseg.{_MODULES[name]}"), name)
