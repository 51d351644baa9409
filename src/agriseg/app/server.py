"""Serve the app to this computer alone."""

import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from nicegui import app, ui

from agriseg.app import downloads, home, jobs
from agriseg.app.field import page as field_page
from agriseg.app.frame import LOGO
from agriseg.app.guards import LOOPBACK, Guard
from agriseg.app.leaf import page as leaf_page
from agriseg.app.workspace import Workspace
from agriseg.errors import InputError
from agriseg.jobs.batch import PathLike

USUAL_PORT = 8642


def serve_app(
    folder: PathLike = ".",
    *,
    port: int | None = None,
    browser: bool = True,
    on_ready: Callable[[str], object] = print,
) -> None:
    """Run the app on `folder` until Ctrl-C. `on_ready` gets its address. Port 0 is any free port."""
    workspace = Workspace(Path(folder))
    listener = _listen(port)
    port = listener.getsockname()[1]
    address = f"http://{LOOPBACK}:{port}"
    for part in (home, downloads, field_page, leaf_page):
        part.register(workspace)
    app.on_startup(jobs.add_spare)
    app.on_startup(lambda: on_ready(address))
    if browser:  # Some browsers do not return until they are closed.
        app.on_startup(threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start)

    site = FastAPI(openapi_url=None)
    ui.run_with(
        site,
        title="agriseg",
        favicon=LOGO,
        language="en-US",
        reconnect_timeout=30,
        gzip_middleware_factory=None,
        show_welcome_message=False,
    )
    config = uvicorn.Config(
        Guard(site, port), log_level="warning", proxy_headers=False, timeout_graceful_shutdown=2
    )
    with listener, suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, USUAL_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return _listen(0)
        raise InputError(f"Port {port} is in use or not allowed. Pass another --port, or none.") from error
