"""A model that is ready to run, on ONNX Runtime."""

import hashlib
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agriseg.errors import InputError, ModelError
from agriseg.imagery.pixels import Imagery
from agriseg.imagery.url import Location, local_path
from agriseg.jobs.batch import PathLike, core_count
from agriseg.models.card import Card
from agriseg.models.file import NETWORK, damaged, read_card, read_member
from agriseg.models.runtime import Runtime

BUNDLED_FOLDER = Path(__file__).parent / "bundled"
BUNDLED = ("weeds", "leaf")
_LOOP_NODE = b"\x22\x04Loop"
"""How an ONNX file spells the type of the one operator that can repeat without limit."""

type Planes = NDArray[np.float32]
"""Maps of one image, (C, H, W)."""


class Model:
    """A card and its network. Several threads may run it at once."""

    def __init__(self, path: Path, name: str, card: Card, network: bytes) -> None:
        if _LOOP_NODE in network:
            raise damaged(path, "its network has a loop, which might never end")
        self.path, self.name, self.card = path, name, card
        self._network_digest = hashlib.sha256(network)
        self.runtime = Runtime(network, path, card.window_px if card.fixed_window else None)

    @cached_property
    def digest(self) -> str:
        """Differs whenever the card or the network does."""
        digest = self._network_digest.copy()
        digest.update(self.card.model_dump_json().encode())
        return digest.hexdigest()

    def __reduce__(self) -> tuple[Any, ...]:
        """Only its name travels to a cluster's worker, which loads it once."""
        file = self.name if self.path.parent == BUNDLED_FOLDER else self.path.absolute()
        return _on_worker, (file, self.digest)

    def bands_in(self, imagery: Imagery) -> tuple[str, ...]:
        if problem := getattr(imagery, "band_problem", None):
            raise InputError(f"{imagery.path}: {problem}")
        return self.usable_bands(imagery.bands, imagery.path)

    def usable_bands(self, available: Sequence[str], source: Location | str) -> tuple[str, ...]:
        """The model's bands that are `available`, which must include every required one."""
        missing = [b for b in self.card.bands if b not in available and b not in self.card.optional_bands]
        if missing:
            raise InputError(
                f"{source}: the model {self.name} needs {', '.join(missing)}, but the bands found are "
                f"{', '.join(available) or 'unnamed'}. Name the file's bands in order with --bands "
                "(such as --bands red,green,blue,nir), or use a model trained on these bands."
            )
        return tuple(band for band in self.card.bands if band in available)

    def run(
        self, image: Planes, bands: Sequence[str], outputs: Sequence[str] = ("logits",), *, alone: bool = True
    ) -> dict[str, Planes]:
        """Run one prepared image that holds `bands`; each output comes at its own stride.

        Where images run side by side, one core each (`alone=False`) is faster than sharing all cores.
        """
        present = np.array([[band in bands for band in self.card.bands]], np.float32)
        if len(bands) < len(self.card.bands):
            given, image = image, np.zeros((len(self.card.bands), *image.shape[1:]), np.float32)
            image[present[0] > 0] = given
        with self._running():
            feed = {"image": image[None], "present": present}
            results = self.runtime.run(feed, outputs, core_count() if alone else 1)
        named = zip(outputs, results, strict=True)
        return {name: self._sound_planes(name, result, image.shape[1:]) for name, result in named}

    def warm_up(self) -> None:
        """Get ready for images that run side by side."""
        with self._running():
            self.runtime.warm_up()

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # ONNX Runtime's errors share no narrower base class.
            cause = str(error).splitlines()[0]
            raise damaged(self.path, f"its network does not run: {cause:.200}") from error

    def _sound_planes(self, name: str, result: object, size: tuple[int, ...]) -> Planes:
        channels = {"logits": len(self.card.classes), "instances": 3}.get(name, 1)
        shape = (1, channels, *(side // self.card.outputs[name] for side in size))
        if not isinstance(result, np.ndarray) or (result.shape, result.dtype) != (shape, np.float32):
            raise damaged(self.path, f"its output {name} does not match its card")
        if not np.isfinite(result).all():
            raise damaged(self.path, f"its output {name} is not a number")
        return np.asarray(result[0])


type ModelLike = Model | PathLike


def load_model(model: ModelLike) -> Model:
    """Open a `.agriseg` file, or a bundled model by name: `weeds` or `leaf`."""
    if isinstance(model, Model):
        return model
    path = BUNDLED_FOLDER / f"{model}.agriseg" if str(model) in BUNDLED else local_path(model)
    if not path.is_file():
        raise InputError(
            f"{model}: there is no such model file. Give its path, or one of: {', '.join(BUNDLED)}."
        )
    return Model(path, path.stem, read_card(path), read_member(path, NETWORK))


_LOADING = threading.Lock()


def _on_worker(file: Path | str, digest: str) -> Model:
    with _LOADING:
        return _loaded(file, digest)


@lru_cache(maxsize=2)
def _loaded(file: Path | str, digest: str) -> Model:
    if isinstance(file, Path) and not file.exists():
        raise ModelError(f"A worker cannot see {file}. Keep the model on a disk that all workers share.")
    model = load_model(file)
    if model.digest != digest:
        raise ModelError(f"{file}: a worker finds another model under this name. Has it just been replaced?")
    return model
