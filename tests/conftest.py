from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from agriseg.cli.main import main

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
# Hypothesis also draws literals from the modules imported so far, which depend on the tests that ran before.
with suppress(ImportError, AttributeError):  # It has no setting for this, and these names are private.
    from hypothesis.internal.conjecture import providers

    providers._get_local_constants = lambda none=providers._local_constants: none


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
