"""A session's memory, and the choice of provider against a stand-in for ONNX Runtime's GPU builds."""

import platform
import subprocess
import sys

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import agriseg
from agriseg.models.file import NETWORK, read_member
from agriseg.models.model import Model
from agriseg.models.runtime import CPU, CUDA, _onnxruntime

REMOTE = "AzureExecutionProvider"


@pytest.fixture
def install(monkeypatch):
    """Pretend that providers are installed; gives the list of those that sessions then ask for."""
    onnxruntime = _onnxruntime()  # With its telemetry off.
    asked, real = [], onnxruntime.InferenceSession

    def pretend(*names, works=True):
        class Session(real):
            def __init__(self, network, options, providers, **others):
                self.names = [each if isinstance(each, str) else each[0] for each in providers]
                asked.append(self.names)
                super().__init__(network, options, providers=[CPU], **others)

            def get_providers(self):
                return self.names

            def run(self, *arguments):
                if CUDA in self.names and not works:
                    raise RuntimeError("out of memory")
                return super().run(*arguments)

        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: list(names))
        monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed to load cudnn"))
        monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
        return asked

    return pretend


def run_twice():
    model = agriseg.load_model("leaf")
    for _ in range(2):
        assert model.run(np.zeros((3, 64, 64), np.float32), model.card.bands)["logits"].any()
    return model.runtime.provider


def test_a_remote_provider_is_never_used(install):
    asked = install(REMOTE, CPU)
    assert (run_twice(), asked) == (CPU, [[CPU]])


def test_an_installed_gpu_provider_is_used_quietly(install, capsys):
    asked = install(REMOTE, CUDA, CPU)
    assert (run_twice(), asked, capsys.readouterr().out) == (CUDA, [[CUDA, CPU]], "")


def test_a_hidden_gpu_is_not_tried(install, monkeypatch):
    asked = install(CUDA, CPU)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert (run_twice(), asked) == (CPU, [[CPU]])


def test_the_cpu_takes_over_from_a_gpu_that_fails(install):
    asked = install(CUDA, CPU, works=False)
    with pytest.warns(UserWarning, match="out of memory"):
        assert (run_twice(), asked) == (CPU, [[CUDA, CPU], [CPU]])


def test_a_network_that_waits_on_disk_gives_the_same_at_its_usual_size_and_at_others(monkeypatch):
    plain = agriseg.load_model("leaf")
    monkeypatch.setattr("agriseg.models.runtime._LARGEST_HELD_BYTES", 1000)
    card = plain.card.model_copy(update={"fixed_window": True, "window_px": 64})
    fixed = Model(plain.path, "leaf", card, read_member(plain.path, NETWORK))
    for size in ((64, 64), (64, 96)):
        image = np.random.default_rng(0).normal(size=(3, *size)).astype(np.float32)
        results = [model.run(image, card.bands)["logits"] for model in (plain, fixed)]
        np.testing.assert_allclose(*results, atol=1e-3)


HELD_BY_A_SESSION = """
import os, sys, pathlib
from agriseg.models.runtime import Runtime, _onnxruntime
def resident():
    return int(pathlib.Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
_onnxruntime()
path, before = pathlib.Path(sys.argv[1]), resident()
runtime = Runtime(path.read_bytes(), path)
runtime.warm_up()
print(resident() - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc keeps what is freed")
def test_an_open_session_holds_its_weights_once(tmp_path):
    layers, shape = range(40), (256, 256, 3, 3)
    graph = helper.make_graph(
        [helper.make_node("Conv", [f"x{n}", f"w{n}"], [f"x{n + 1}"], pads=[1] * 4) for n in layers],
        "deep",
        [helper.make_tensor_value_info("x0", TensorProto.FLOAT, [1, 256, 8, 8])],
        [helper.make_tensor_value_info(f"x{len(layers)}", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.full(shape, n, np.float32), f"w{n}") for n in layers],
    )
    network = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    size = (path := tmp_path / "deep.onnx").write_bytes(network.SerializeToString())
    held = subprocess.check_output([sys.executable, "-c", HELD_BY_A_SESSION, path])
    assert size < int(held) < 1.6 * size
