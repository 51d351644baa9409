from pathlib import Path

import pytest
from hypothesis import settings

from agriseg.cli.main import main

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the real data is not here")
    return SHARED_DATA


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run a command in this process; give its exit status, output and error output."""

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["agriseg", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
