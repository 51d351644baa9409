"""The `agriseg` command."""

import atexit
import gc
import io
import signal
import sys
import warnings
from collections.abc import Callable

import typer

from agriseg.cli.app import web_app
from agriseg.cli.compare import compare
from agriseg.cli.demo import demo
from agriseg.cli.evaluate import evaluate
from agriseg.cli.export import export
from agriseg.cli.growth import growth
from agriseg.cli.inspect import inspect
from agriseg.cli.map import map_rasters
from agriseg.cli.measure import measure
from agriseg.cli.predict import predict
from agriseg.cli.prescribe import prescribe
from agriseg.cli.sheet import sheet
from agriseg.cli.train import train
from agriseg.errors import InputError

COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo,
    "app": web_app,
    "map": map_rasters,
    "prescribe": prescribe,
    "measure": measure,
    "sheet": sheet,
    "growth": growth,
    "inspect": inspect,
    "train": train,
    "predict": predict,
    "evaluate": evaluate,
    "export": export,
    "compare": compare,
}

app = typer.Typer(
    help="Weed maps, spray prescriptions and leaf measurements from crop imagery.\n\nExample: agriseg demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name, command in COMMANDS.items():
    # Left to itself, typer cuts the summary off at the end of the line.
    app.command(name, short_help=str(command.__doc__).splitlines()[0])(command)


def _skip_last_collection() -> None:
    if "torch" not in sys.modules:  # Its compiler would list every uncollected object as a leak.
        gc.freeze()


def main() -> None:
    # Searching the imported libraries for garbage, as they load and again at exit, takes over 0.1 s.
    gc.set_threshold(20_000)
    atexit.register(_skip_last_collection)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # Unwind, so that unfinished results are removed.
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe on Windows cannot spell every file's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")  # About EXIF tags that it passes over.
    try:
        app()
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
