"""The `agriseg` command."""

import atexit
import gc
import io
import signal
import sys
import warnings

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

app = typer.Typer(
    help="Weed maps, spray prescriptions and leaf measurements from crop imagery.\n\nExample: agriseg demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


app.command()(demo)
app.command("app")(web_app)
app.command("map")(map_rasters)
app.command()(prescribe)
app.command()(measure)
app.command()(growth)
app.command()(inspect)
app.command()(sheet)
app.command()(train)
app.command()(predict)
app.command()(evaluate)
app.command()(export)
app.command()(compare)


def main() -> None:
    # Searching the imported libraries for garbage, as they load and again at exit, takes over 0.1 s.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # Unwind, so that unfinished results are removed.
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe on Windows cannot spell every file's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")  # About EXIF tags that it passes over.
    try:
        app()
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
