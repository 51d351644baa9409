import json
import zipfile

import numpy as np
import onnx
import pytest
from fakes import colour_model, linear_graph
from PIL import Image

from agriseg import load_model
from agriseg.models.file import CARD, NETWORK
from agriseg.models.model import BUNDLED


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            if content is not None:
                archive.writestr(member, content)


def with_fields(**fields):
    return lambda path: rewrite(path, CARD, lambda card: json.dumps(json.loads(card) | fields))


def weights_in_another_file(path):
    graph = linear_graph(np.ones((2, 3)), np.ones(2))
    onnx.save(
        graph, path.with_name("x.onnx"), save_as_external_data=True, location="secret", size_threshold=0
    )
    rewrite(path, NETWORK, lambda _: path.with_name("x.onnx").read_bytes())


def endless(_):
    return onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        endless (float[1, 3, H, W] image) => (float[1, 3, H, W] logits) {
            logits = Loop("", "", image) <body = again (int64 turn, bool go, float[1, 3, H, W] x)
                => (bool on, float[1, 3, H, W] y) { on = Identity(go) y = Identity(x) }>
        }""").SerializeToString()


DAMAGE = {
    "missing": (lambda path: path.unlink(), "no such model"),
    "cut short": (lambda path: path.write_bytes(path.read_bytes()[:300]), "damaged"),
    "bit rot": (lambda path: path.write_bytes(path.read_bytes().replace(b"Conv", b"Cone")), "damaged"),
    "no network": (lambda path: rewrite(path, NETWORK, lambda _: None), "holds no network.onnx"),
    "not onnx": (lambda path: rewrite(path, NETWORK, lambda _: b"text"), "does not run"),
    "not json": (lambda path: rewrite(path, CARD, lambda _: b"\xff{"), "not JSON"),
    "huge card": (lambda path: rewrite(path, CARD, lambda _: b" " * 2**21), "over the limit"),
    "newer": (with_fields(format_version=7, bands=None), "format 7"),
    "huge window": (with_fields(window_px=10**6), "window_px"),
    "wrong classes": (with_fields(classes=["a", "b", "c"]), "does not match its card"),
    "never ends": (lambda path: rewrite(path, NETWORK, endless), "has a loop"),
    "reads a file": (weights_in_another_file, "does not run"),
}


@pytest.mark.parametrize(("damage", "cause"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_model_gets_one_message_and_leaves_nothing(damage, cause, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = colour_model(tmp_path / "m.agriseg", {"a": (0, 0, 0), "b": (255, 255, 255)})
    damage(model)
    for name in ("one.png", "two.png"):
        Image.new("RGB", (40, 40)).save(name)
    for command in (["predict", model], ["map", "-m", model], ["measure", "-m", model]):
        status, _, error = cli(*command, "one.png", "two.png", "-o", "out")
        assert (status, error.count("\n")) == (2, 1)
        assert cause in error
        assert "m.agriseg" in error
        assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_models_are_small_and_say_where_they_come_from(name):
    model = load_model(name)
    assert model.path.stat().st_size <= 20e6
    assert model.card.scope
    assert model.card.terms
