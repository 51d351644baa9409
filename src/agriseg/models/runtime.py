"""A network in ONNX Runtime: on this machine's GPU where a provider for it is installed, else on the CPU."""

import io
import os
import threading
import warnings
import weakref
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import SpooledTemporaryFile
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agriseg.jobs.memory import return_freed_memory

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
GPU_PROVIDERS: dict[str, dict[str, str]] = {
    CUDA: {"cudnn_conv_algo_search": "HEURISTIC"},  # A full search would start again for every input size.
    "DmlExecutionProvider": {},
}
"""Listed by name, because ONNX Runtime also offers a provider that calls a remote service."""
_LARGEST_HELD_BYTES = 32 * 2**20
"""A larger network waits on disk, since a session has its own copy."""

Feed = Mapping[str, NDArray[np.float32]]


class Runtime:
    """Several threads may run it at once. `provider` is known after the first run.

    `usual_px` is the side of most inputs. A session that knows it beforehand fuses more operations.
    """

    def __init__(self, network: bytes, path: Path, usual_px: int | None = None) -> None:
        self._path, self._usual_px = path, usual_px
        self._network = SpooledTemporaryFile(_LARGEST_HELD_BYTES)  # noqa: SIM115 - closed with this object
        weakref.finalize(self, self._network.close)
        self._network.write(network)
        self._sessions: dict[tuple[int, bool], Any] = {}
        self._gpu_session: Any = None
        self._lock = threading.Lock()
        self.provider: str | None = None

    def run(self, feed: Feed, outputs: Sequence[str], threads: int) -> list[NDArray[np.float32]]:
        with self._lock:  # A GPU takes one image at a time, which also bounds its memory.
            self.provider = self.provider or _best_provider()
            if self.provider != CPU and (results := self._try_gpu(self.provider, feed, outputs)):
                return results
            session = self._cpu_session(threads, feed["image"].shape[2:] == (self._usual_px,) * 2)
        return _run(session, feed, outputs)

    def warm_up(self) -> None:
        """Open the one-thread session, which briefly takes much memory, before images are held too."""
        with self._lock:
            if _best_provider() == CPU:
                self._cpu_session(1, self._usual_px is not None)

    def _cpu_session(self, threads: int, has_usual_size: bool) -> Any:
        if (threads, has_usual_size) not in self._sessions:
            self._sessions[threads, has_usual_size] = self._open(CPU, threads, has_usual_size)
        return self._sessions[threads, has_usual_size]

    def _try_gpu(self, provider: str, feed: Feed, outputs: Sequence[str]) -> list[NDArray[np.float32]] | None:
        try:
            self._gpu_session = self._gpu_session or self._open(provider, 1)
            if provider in self._gpu_session.get_providers():
                return _run(self._gpu_session, feed, outputs)
            cause = "its libraries did not load"
        except Exception as error:  # No device, no memory, or a damaged network, which the CPU then reports.
            cause = str(error).partition("\n")[0]
        warnings.warn(f"{provider} failed ({cause:.200}), so the model runs on the CPU.", stacklevel=1)
        self.provider, self._gpu_session = CPU, None
        return None

    def _open(self, provider: str, threads: int, has_usual_size: bool = False) -> Any:
        onnxruntime = _onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        options.enable_mem_pattern = False  # It would keep a buffer for every input size it has seen.
        # Idle threads must not spin while other work needs the cores.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # A graph may name other files to read weights from. Below a file, there are none.
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", str(self._path)
        )
        if has_usual_size:
            for side in ("image_rows", "image_columns"):
                options.add_free_dimension_override_by_name(side, self._usual_px)
        if provider == CUDA:
            with redirect_stdout(io.StringIO()):  # It prints what it misses, amid a command's own output.
                onnxruntime.preload_dlls()  # Finds the CUDA libraries that pip installed.
        providers = [CPU] if provider == CPU else [(provider, GPU_PROVIDERS[provider]), CPU]
        self._network.seek(0)
        session = onnxruntime.InferenceSession(
            self._network.read(),
            options,
            providers=providers,
            enable_fallback=False,
            disabled_optimizers=["SkipLayerNormFusion"],  # On a CPU it is slower than its two parts.
        )
        session._model_bytes = None  # It would keep them only in order to fall back to another provider.
        return_freed_memory()  # Opening has made and dropped two copies of the weights.
        return session


def _onnxruntime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read at import.
    import onnxruntime

    module: ModuleType = onnxruntime
    return module


def _best_provider() -> str:
    installed = set(_onnxruntime().get_available_providers())
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        installed.discard(CUDA)
    return next((name for name in GPU_PROVIDERS if name in installed), CPU)


def _run(session: Any, feed: Feed, outputs: Sequence[str]) -> list[NDArray[np.float32]]:
    return list(session.run(list(outputs), {each.name: feed[each.name] for each in session.get_inputs()}))
