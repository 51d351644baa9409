import numpy as np
import pytest
import torch
from leaf_drawings import ellipse, paint, paper
from mosaics import write_mosaic
from network_samples import LEAF, RGB
from PIL import Image
from torch import nn

import agriseg
from agriseg.errors import InputError
from agriseg.networks.registry import build_network
from agriseg.training.export import load_network, require_exportable
from agriseg.training.recipe import Recipe


def tiny(task):
    return nn.Sequential(
        nn.Conv2d(len(task.bands), 8, 2, stride=2), nn.ReLU(), nn.Conv2d(8, len(task.channel_names), 1)
    )


def test_a_users_module_trains_and_then_measures_and_maps(tmp_path):
    for folder in ("images", "masks"):
        (tmp_path / "data" / folder).mkdir(parents=True)
    for i in range(6):
        photo = paint(paper(96, 96), ellipse((35 + 5 * i, 48), (25, 15 + i), 30 * i))
        Image.fromarray(photo).save(tmp_path / "data" / "images" / f"{'abcdef'[i]}.png")
        Image.fromarray(np.uint8(photo[..., 0] < 140)).save(
            tmp_path / "data" / "masks" / f"{'abcdef'[i]}.png"
        )
    recipe = Recipe(crop_px=64, batch=2, learning_rate=0.1, orthogonalise=False)
    trained = agriseg.train(
        tmp_path / "data", tmp_path / "own.agriseg", arch=tiny, classes=LEAF.classes, steps=40, recipe=recipe
    )
    assert trained.card.architecture == "own:tiny"

    photo = paint(paper(150, 260), ellipse((130, 75), (60, 40)))
    Image.fromarray(photo).save(tmp_path / "leaf.png")
    agriseg.measure_leaves(tmp_path / "leaf.png", tmp_path / "leaves", model=trained.model)
    mosaic = write_mosaic(tmp_path / "field.tif", photo.transpose(2, 0, 1), RGB)
    agriseg.map_field(mosaic, tmp_path / "map", model=trained.model)
    for mask in (tmp_path / "leaves" / "masks" / "leaf.png", tmp_path / "map" / "field" / "classes.tif"):
        with Image.open(mask) as found:
            assert np.count_nonzero(found) == pytest.approx(np.pi * 60 * 40, rel=0.1)

    model = agriseg.load_model(trained.model)
    assert isinstance(load_network(model, tiny).module, nn.Sequential)
    with pytest.raises(InputError, match="pass the same function"):
        load_network(model)


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (lambda task: None, "Return a torch.nn.Module"),
        (lambda: nn.Conv2d(3, 2, 1), "must take a Task"),
        (lambda task: nn.Conv2d(4, 2, 1), "fails on an input of"),
        (lambda task: nn.Conv2d(3, 5, 1), r"into \(1, 5, 64, 64\)"),
        (lambda task: nn.Conv2d(3, 2, 3), r"into \(1, 2, 62, 62\)"),
        (nn.Conv2d(3, 2, 1), "a function that builds"),
    ],
)
def test_a_module_that_breaks_the_rule_is_told_it(factory, message):
    with pytest.raises(InputError, match=message):
        build_network(factory, LEAF)


class SizeBound(nn.Conv2d):
    def forward(self, image):
        return super().forward(image) * int(image.shape[-1])


def test_a_module_that_tracing_would_freeze_at_one_size_is_refused_before_training():
    torch.manual_seed(0)
    require_exportable(build_network(tiny, LEAF))
    with pytest.raises(InputError, match="gives other values"):
        require_exportable(build_network(lambda task: SizeBound(3, 2, 1), LEAF))


class Pooling(nn.Module):
    """Its pooled branch starts switched off, as response normalisation does."""

    def __init__(self, task):
        super().__init__()
        self.local, self.gain = tiny(task), nn.Parameter(torch.zeros(1))

    def forward(self, image):
        return self.local(image + self.gain * image.mean((2, 3), keepdim=True))


def test_only_a_module_that_pools_nowhere_maps_in_windows_larger_than_its_crops():
    assert [build_network(each, LEAF).free_window_px(256) for each in (tiny, Pooling)] == [384, None]
