"""What can be tried of the GPU path without a GPU."""

from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest
import torch
from quick_training import CARD, CLASSES, QUICK, quick, tiny_network
from threadpoolctl import threadpool_info

import agriseg
from agriseg.datasets.open import open_dataset
from agriseg.datasets.split import split
from agriseg.imagery.bands import RGB
from agriseg.jobs.batch import core_count
from agriseg.networks.network import Task
from agriseg.networks.registry import build_network
from agriseg.training import feed, pool, tiles, train
from agriseg.training.devices import Device, choose_device
from agriseg.training.losses import total_loss
from agriseg.training.team import Team


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", lambda place: None)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: True)


def test_each_process_takes_its_own_gpu(two_gpus):
    assert choose_device("auto", Team()) == Device(torch.device("cuda:0"), torch.bfloat16)
    assert choose_device("auto", Team(3, 4, 1, 2)).place == choose_device("CUDA:1", Team()).place
    with pytest.raises(agriseg.InputError, match="one process per GPU"):
        choose_device("auto", Team(0, 3, 0, 3))


@pytest.mark.parametrize(("name", "cause"), [("gpu", "Choose from"), ("cuda", "no NVIDIA"), ("mps", "Apple")])
def test_a_missing_device_is_refused_before_any_work(tmp_path, monkeypatch, name, cause):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(agriseg.InputError, match=cause):
        agriseg.train(tmp_path / "absent", tmp_path / "m.agriseg", device=name)


@pytest.mark.parametrize("precision", [torch.bfloat16, torch.float16])
def test_mixed_precision_learns_as_full_precision_does(data, monkeypatch, precision):
    options = {"arch": tiny_network, "steps": 10, "recipe": replace(QUICK["recipe"], crop_px=32)}
    full = quick(data, "full", **options).curve[-1]
    monkeypatch.setattr(train, "choose_device", lambda *_: Device(torch.device("cpu"), precision))
    mixed = quick(data, **options).curve[-1]
    assert mixed["loss"] != full["loss"] and mixed["loss"] == pytest.approx(full["loss"], rel=0.02)


@pytest.mark.parametrize("name", ["agrifusion-lite", "msfunet-lite"])
def test_no_tensor_of_a_pass_stays_behind_on_the_cpu(name):
    network = build_network(name, Task((*RGB, "nir"), ("soil", "crop"), True, True)).to("meta")
    classes = torch.zeros(2, 64, 64, dtype=torch.uint8, device="meta")
    image = torch.zeros(2, 4, 64, 64, device="meta")
    batch = {
        "classes": classes,
        "target": classes,
        "instances": image[:, :3],
        "instance_weights": image[:, 0],
    }
    assert total_loss(network.predict(image, image[..., 0, 0]), batch, torch.ones(2, device="meta")).is_meta


@pytest.mark.parametrize("epochs", [None, 1])
def test_batches_cut_ahead_on_threads_are_the_same(data, monkeypatch, epochs):
    monkeypatch.setattr(pool, "POOL_BYTES", 2.5 * 64 * 64 * 8)
    monkeypatch.setattr(feed, "core_count", lambda: 4)
    regions = split(open_dataset(data, classes=CLASSES), share=0).train
    recipe = replace(QUICK["recipe"], epochs=epochs)

    def images(place):
        source = feed.Feed(tiles.TileReader(CARD), regions, recipe, 0, Device(torch.device(place)), Team())
        return [one.batch["image"] for one in islice(source.passes(0, [range(1), range(1, 2)]), 20)]

    np.testing.assert_array_equal(images("meta"), images("cpu"))


def test_one_thread_holds_for_every_library_until_the_run_ends(data):
    def counts():
        blas = [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]
        return [torch.get_num_threads(), cv2.getNumThreads(), core_count(), *blas]

    before, during = counts(), set()
    quick(data, arch=tiny_network, steps=1, threads=1, progress=lambda *_: during.update(counts()))
    assert (during, counts()) == ({1}, before)
