"""The choice of provider, against a stand-in for ONNX Runtime's GPU builds."""

import numpy as np
import pytest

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
