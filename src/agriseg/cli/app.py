"""`agriseg app`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import agriseg


def web_app(
    folder: Annotated[Path, Argument(help="Your imagery. The app sees nothing outside it.")] = Path(),
    port: Annotated[int | None, Option(metavar="N", help="Default: 8642, or else any free port.")] = None,
    browser: Annotated[bool, Option(help="Open the app in your browser.")] = True,
) -> None:
    """Map fields, measure leaves and teach models in your browser, offline.

    Example: agriseg app flights
    """
    agriseg.serve_app(
        folder,
        port=port,
        browser=browser,
        on_ready=lambda address: typer.echo(f"agriseg is running at {address} (Ctrl-C stops it)"),
    )
