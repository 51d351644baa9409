"""Every command works offline, and does nothing that only Linux allows."""

import json
import os
import select
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import watched
from label_scenes import MASK, picture, write
from parsers import LEAVES, polygons

from agriseg.cli.main import COMMANDS

BASE = [
    "demo",
    "inspect field.tif",
    "inspect plots",
    "map field.tif -o 地图 -m m.agriseg --zones plots.gpkg",
    "map field.tif -o 地图 -m m.agriseg --boundary plots.shp",
    *(
        f"prescribe 地图/field --class weed --rate 9 --format {kind} -o 药"
        for kind in ("shp", "isoxml", "geotiff")
    ),
    *(f"measure photo.png -o 叶 -m m.agriseg --dpi {dpi}" for dpi in (100, 200)),
    "growth leaves.csv -o growth",
    "predict m.agriseg photo.png -o masks",
    "evaluate m.agriseg plots",
    "sheet -o sheet.pdf",
]
EXTRAS = [
    "train plots -o new.agriseg --steps 1 --no-pretrained",
    "export m.agriseg -o m.onnx",
    "compare study.toml -o study",
    "app --no-browser --port {port}",
]
NOT_IN_BASE = [
    "torch",
    "onnx",
    "scipy",
    "skimage",
    "matplotlib",
    "pyproj",
    "distributed",
    "nicegui",
    "psutil",
]
NOT_ON_WINDOWS = ["fcntl", "resource", "pwd", "grp", "termios"]
STUDY = """
data = "plots"
steps = 1
seeds = [0]
pretrained = false
networks = ["watched_network:linear"]
recipe = { crop_px = 32, batch = 2 }
"""
NETWORK = (
    "from torch import nn\ndef linear(task): return nn.Conv2d(len(task.bands), len(task.channel_names), 1)"
)


@pytest.fixture
def folder(tmp_path):
    polygons("plots.gpkg").make(tmp_path)
    files = {"leaves.csv": LEAVES, "study.toml": STUDY, "watched_network.py": NETWORK}
    for index in range(10):
        files |= {f"plots/images/{index}.png": picture(index), f"plots/masks/{index}.png": MASK // 2}
    return write(tmp_path, files | {"plots/classes.txt": "soil\nweed"})


def offences_of(commands, folder, missing=()):
    """GDAL's connections pass no hook of Python's, but they do go through a proxy, which is ours."""
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        environment = {name: value for name, value in os.environ.items() if "PYTEST" not in name}
        environment |= dict.fromkeys(["http_proxy", "https_proxy", "all_proxy"], address)
        environment |= {"no_proxy": "", "NO_PROXY": "", "NOT_INSTALLED": json.dumps(missing)}
        environment |= {"PYTHONIOENCODING": "cp1252", "PYTHONWARNDEFAULTENCODING": "1"}
        result = subprocess.run(
            [
                sys.executable,
                Path(__file__).with_name("watched.py"),
                *(c.format(port=port) for c in commands),
            ],
            cwd=folder,
            env=environment,
            capture_output=True,
            encoding="cp1252",
            timeout=900,
        )
        assert result.returncode == 0, result.stderr
        assert not select.select([proxy], [], [], 0)[0]
    sys.stderr.write(result.stderr)
    return json.loads(result.stdout.splitlines()[-1])


def test_every_command_is_watched():
    assert {command.split()[0] for command in BASE + EXTRAS} == set(COMMANDS)


def test_the_base_install_needs_no_network_no_extra_and_no_linux(folder):
    assert offences_of(BASE, folder, NOT_IN_BASE + NOT_ON_WINDOWS) == []


def test_the_extras_need_no_network(folder):
    assert offences_of(EXTRAS, folder) == []


def test_the_watch_blocks_a_connection():
    with socket.create_server(("127.0.0.1", 0)) as own:
        code = "import socket, sys, watched; sys.addaudithook(watched.watch); "
        code += f"socket.create_connection({own.getsockname()})"
        result = subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, capture_output=True)
    assert b"the network is blocked" in result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="open files are listed in /proc")
def test_the_watch_sees_an_open_file_being_deleted(tmp_path):
    with (tmp_path / "a").open("wb"):
        watched.watch("shutil.rmtree", (tmp_path, None))
    assert watched.offences.pop().endswith(f"open file {tmp_path / 'a'}")
