"""Damage that once gave a traceback, a stray warning or a long wait."""

import zipfile

import numpy as np
import pytest
from fakes import colour_model, linear_graph
from onnx import TensorProto, helper
from parsers import PARSERS, measure, photo

from agriseg import InputError, load_model
from agriseg.field.spray.delivery import terminal_name
from agriseg.models.file import write_model

DEEP, LONG = "[" * 5000, "9" * 5000
REFUSED = [
    ("COCO", '"images": ', DEEP, "not readable"),
    ("COCO", "4.2", "9" * 400, "not readable"),
    ("COCO, RLE", "12,", "1e999,", "not readable"),
    ("COCO, RLE", "[48, 64]", "[-48, -64]", "not readable"),
    ("LabelMe", '"imageWidth": 64', '"imageWidth": Infinity', "not readable"),
    ("LabelMe, embedded", '"imageData": ', '"imageData": 7, "old": ', "damaged"),
    ("LabelMe, masks", "[[5, 32]", "[[999999, 32]", "no usable coordinates"),
    ("CVAT, masks", 'top="', 'top="1e999" old="', "not readable"),
    ("CVAT, boxes", 'rotation="20"', 'rotation="1e999"', "no usable coordinates"),
    ("YOLO", "\n1 ", f"\n{LONG} ", "line 2 is not a class number"),
    ("data.yaml", "[", DEEP, "cannot be read"),
    ("classes.txt", "200", f"200,{LONG},0,0", "cannot read the line"),
    ("GeoJSON", "50.551929", "NaN", "plots.geojson"),
    ("leaves.csv", ",100,", ",1e308,", "too large"),
    ("leaves.csv, dated", "20.04.2025", "0001-01-01T00:00+14:00", "not a full date"),
    ("leaves.csv, dated", "08:30", f"08:{'9' * 400}", "not a time of day"),
    ("study", "400", LONG, "a.toml"),
    ("growth record", "report", "é", "Choose another -o"),
    ("measure's record", "[", '7, "old": [', "Choose another -o"),
    ("spray record", "{", DEEP + DEEP, "Choose another -o"),
]


def edited(folder, name, old, new):
    PARSERS[name].make(folder)
    file = folder / PARSERS[name].file
    assert old.encode() in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(old.encode(), new.encode(), 1))
    return folder


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("name", "old", "new", "cause"), REFUSED, ids=[case[0] for case in REFUSED])
def test_it_is_refused_with_the_cause(tmp_path, name, old, new, cause):
    with pytest.raises(InputError, match=cause):
        PARSERS[name].use(edited(tmp_path, name, old, new))


def test_a_name_may_hold_any_number(tmp_path):
    PARSERS["leaves.csv"].use(edited(tmp_path, "leaves.csv, dated", "\n2;", f"\n{LONG};"))
    assert LONG in (tmp_path / "out" / "plant_fits.csv").read_text("utf-8")


def test_an_archive_that_points_before_its_start_is_refused(tmp_path):
    PARSERS["KMZ"].make(tmp_path)
    archive = tmp_path / "plots.kmz"
    archive.write_bytes(archive.read_bytes()[9:])
    with pytest.raises(InputError, match=r"not a readable \.kmz"):
        PARSERS["KMZ"].use(tmp_path)


def test_a_model_that_could_unpack_without_limit_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.agriseg", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("card.json", "{}")
    with pytest.raises(InputError, match="unusual compression"):
        load_model(tmp_path / "m.agriseg")


@pytest.mark.parametrize(
    ("step", "kind"),
    [
        (helper.make_node("Cast", ["logits"], ["target"], to=TensorProto.BOOL), TensorProto.BOOL),
        (helper.make_node("ReduceMax", ["logits"], ["target"], keepdims=0), TensorProto.FLOAT),
    ],
)
def test_an_output_of_another_type_or_rank_is_refused(tmp_path, step, kind):
    photo(tmp_path)
    colours = {"soil": (0, 0, 0), "leaf": (255, 255, 255)}
    card = load_model(colour_model(tmp_path / "m.agriseg", colours, outputs={"logits": 1, "target": 1})).card
    network = linear_graph(np.ones((2, 3)), np.ones(2))
    network.graph.node.append(step)
    network.graph.output.append(helper.make_tensor_value_info("target", kind, None))
    write_model(tmp_path / "m.agriseg", card, network.SerializeToString(), b"")
    with pytest.raises(InputError, match="target does not match its card"):
        measure(tmp_path, target=True)


def test_no_spray_file_is_named_as_a_windows_device():
    assert list(map(terminal_name, ["Aux", "COM1.", "auxerre"])) == ["Aux_field", "COM1_field", "auxerre"]
