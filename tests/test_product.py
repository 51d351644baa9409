import ast
import subprocess
import sys
from pathlib import Path

import pytest
from quick_training import write_spots

import agriseg
from agriseg.cli.main import COMMANDS


def run_without(modules, *arguments):
    """Run a command in a process where `modules` cannot be imported."""
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({modules})); from agriseg.cli.main import main; main()"
    )
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)


def test_the_demo_runs_both_jobs_without_torch(tmp_path):
    result = run_without(["torch", "timm", "onnx"], "demo", "-o", tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert "generated" in result.stdout
    assert "weed" in (tmp_path / "maps" / "generated-field" / "report.html").read_text("utf-8")
    assert len((tmp_path / "leaves" / "leaves.csv").read_text().splitlines()) > 5


def test_training_without_torch_says_what_to_install(tmp_path):
    result = run_without(["torch"], "train", tmp_path, "-o", tmp_path / "m.agriseg")
    assert (result.returncode, "[train]" in result.stderr) == (2, True)


def test_training_ends_with_its_own_last_line(tmp_path):
    options = ["--classes", "ground,spot", "--steps", 1, "--no-pretrained", "--device", "cpu"]
    result = run_without([], "train", write_spots(tmp_path / "data"), "-o", tmp_path / "m.agriseg", *options)
    assert (result.returncode, result.stderr) == (0, "")


def test_help_imports_nothing_slow():
    assert run_without(["numpy", "pydantic", "rich"], "--help").returncode == 0


def test_the_training_loop_imports_without_rasterio():
    code = (
        "import sys; sys.modules['rasterio'] = None; import agriseg.training.loop, agriseg.networks.registry"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_gives_an_example(cli, command):
    assert f"agriseg {command}" in cli(command, "--help")[1].partition("Example")[2]


def test_every_public_name_resolves_and_is_known_to_type_checkers():
    nodes = ast.walk(ast.parse(Path(agriseg.__file__).read_text("utf-8")))
    declared = {node.asname for node in nodes if isinstance(node, ast.alias) and node.asname}
    assert declared == set(dir(agriseg))
    assert all(getattr(agriseg, name).__name__ == name for name in declared)


def test_the_package_can_be_browsed_without_its_extras():
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'onnx', 'nicegui', 'uvicorn'])); "
        "from agriseg import *; import agriseg; help(agriseg)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert b"map_field(" in result.stdout
    assert b"Training needs torch" in result.stdout
