"""Exported files, fed as the QGIS plugin Deepness feeds them."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from fakes import colour_model
from leaf_drawings import BROWN, GREEN, ellipse, paint, paper
from mosaics import noise

import agriseg
from agriseg.imagery.pixels import ArrayImagery, Pixels
from agriseg.models.card import Scaling
from agriseg.models.file import NETWORK, read_member
from agriseg.models.model import Model
from agriseg.models.photos import segment_photo
from agriseg.models.windows import Segmentation

RGB = ("red", "green", "blue")
COLOURS = {"soil": BROWN, 'grün "1"': GREEN}


def metadata(path):
    return {entry.key: json.loads(entry.value) for entry in onnx.load(path).metadata_props}


def deepness(path, values):
    """The probabilities for one tile: padded with zeros, and divided by 255 whatever its type."""
    import onnxruntime  # Only after agriseg has turned its telemetry off.

    session = onnxruntime.InferenceSession(path)
    (feed,), (_, height, width) = session.get_inputs(), values.shape
    tile = np.zeros(feed.shape, np.float32)
    tile[0, :, :height, :width] = values / np.float32(255)
    (probabilities,) = session.run(None, {feed.name: tile})
    return probabilities[0, :, :height, :width]


def ours(model, values, bands):
    pixels = Pixels(np.nan_to_num(values), np.nan_to_num(values).any(axis=0))
    (block,) = Segmentation(model, ArrayImagery(Path("field"), bands, pixels)).blocks()
    return block, pixels.valid


def test_the_file_keeps_the_contract(cli, tmp_path):
    model = colour_model(tmp_path / "model.agriseg", COLOURS, gates=True, gsd_m=0.07)
    status, said, _ = cli("export", model, "-o", path := tmp_path / "new" / "model.onnx")
    assert (status, said) == (0, f"Wrote {path}. It takes red, green, blue in tiles of 128 px.\n")
    onnx.checker.check_model(graph := onnx.load(path), full_check=True)
    assert (graph.opset_import[0].version, len(graph.graph.input), len(graph.graph.output)) == (17, 1, 1)
    expected = {
        "model_type": "Segmentor",
        "class_names": {"0": "soil", "1": 'grün "1"'},
        "resolution": 7,
        "tile_size": 128,
        "tiles_size": 128,
        "tiles_overlap": 25,
    }
    assert metadata(path).items() >= expected.items()


@pytest.mark.parametrize(
    ("scaling", "values"),
    [
        (Scaling(kind="fixed"), noise(3)),
        (Scaling(kind="fixed", full_scale=10_000), noise(3, dtype="uint16") * 40),
        (Scaling(kind="scene"), noise(3) // 2),
        (Scaling(kind="scene"), np.where(np.arange(60) < 40, np.nan, noise(3) / 1000).astype("float32")),
    ],
)
def test_it_gives_agrisegs_probabilities_on_any_scale(scaling, values, tmp_path):
    model = agriseg.load_model(colour_model(tmp_path / "model.agriseg", COLOURS, scaling=scaling))
    probabilities = deepness(agriseg.export_model(model, tmp_path / "model.onnx").path, values)
    block, valid = ours(model, values, RGB)
    np.testing.assert_allclose(probabilities.sum(axis=0), 1, atol=1e-5)
    np.testing.assert_allclose(100 * probabilities.max(axis=0)[valid], block.confidence[valid], atol=1.5)
    assert (probabilities.argmax(axis=0) == block.classes)[valid].mean() > 0.995


@pytest.mark.parametrize("bands", [None, ("nir", "green", "red")])
def test_the_weed_model_is_its_network_without_the_rows_and_says_so(bands, tmp_path):
    weeds = agriseg.load_model("weeds")
    card = weeds.card.model_copy(update={"needs_rows": False, "window_px": 256, "fixed_window": True})
    exported = agriseg.export_model("weeds", tmp_path / "weeds.onnx", bands=bands)
    assert exported.bands == (bands or RGB) and "rows" in exported.notes[0]
    model = Model(weeds.path, "weeds", card, read_member(weeds.path, NETWORK))
    photo = paint(paper(200, 230, (120, 100, 80)), ellipse((100, 90), (20, 12)))
    values = photo.transpose(2, 0, 1) + noise(3, 200, 230) // 20
    probabilities = deepness(agriseg.export_model(model, exported.path, bands=bands).path, values)
    block, _ = ours(model, values, exported.bands)
    assert len(np.unique(block.classes)) > 1
    np.testing.assert_allclose(100 * probabilities.max(axis=0), block.confidence, atol=3)
    assert (probabilities.argmax(axis=0) == block.classes).mean() > 0.999


def test_the_leaf_model_exports_without_torch_and_sees_a_photo_as_agriseg_does(tmp_path):
    code = (
        "import sys; sys.modules['torch'] = None; import agriseg; agriseg.export_model('leaf', sys.argv[1])"
    )
    subprocess.run([sys.executable, "-c", code, path := tmp_path / "leaf.onnx"], check=True)
    side = metadata(path)["tile_size"]
    photo = paint(paper(side, side, (0, 0, 0)), ellipse((200, 180), (120, 70), 20))
    logits = segment_photo(agriseg.load_model("leaf"), photo).logits
    expected = np.exp(logits) / np.exp(logits).sum(axis=0)
    np.testing.assert_allclose(deepness(path, photo.transpose(2, 0, 1)), expected, atol=1e-3)
    assert "resolution" not in metadata(path) and onnx.load(path).ir_version <= 9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "model.agriseg"], "ends in .onnx"),
        (["-o", "model.onnx", "--bands", "red,green"], "needs blue"),
        (["-o", "model.onnx", "--bands", "red,green,blue,nir"], "does not read nir"),
    ],
)
def test_bad_options_write_nothing(arguments, message, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = (model := colour_model(tmp_path / "model.agriseg", COLOURS)).read_bytes()
    status, _, error = cli("export", model, *arguments)
    assert status == 2 and message in error
    assert list(tmp_path.iterdir()) == [model] and model.read_bytes() == before
