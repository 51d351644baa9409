"""Results, served to the browser. No other file of the workspace is."""

from pathlib import Path
from urllib.parse import quote

from nicegui import app, ui
from starlette.responses import FileResponse, PlainTextResponse, Response

from agriseg.app.workspace import RESULTS, Workspace
from agriseg.errors import InputError

# A page from the disk may run its own script, but as a stranger to the app, and with no network.
_HEADERS = {
    "Content-Security-Policy": "sandbox allow-scripts allow-modals; default-src data: blob: 'unsafe-inline'",
    "Cache-Control": "no-cache",
}


def register(workspace: Workspace) -> None:
    @app.get("/results/{name:path}")
    def result(name: str) -> Response:
        try:
            path = workspace.result(name)
        except InputError, OSError:
            return PlainTextResponse("This is not one of the app's results.", 403)
        if not path.is_file():
            return PlainTextResponse("There is no such result.", 404)
        return FileResponse(path, headers=_HEADERS, filename=None if path.suffix == ".html" else path.name)


def address(workspace: Workspace, result: Path) -> str:
    return f"/results/{quote(result.relative_to(workspace.root / RESULTS).as_posix())}"


def download(workspace: Workspace, text: str, result: Path) -> ui.button:
    """A button that saves a result, or opens it in a new tab if it is a report."""
    is_page = result.suffix == ".html"
    button = ui.button(text, icon="open_in_new" if is_page else "download").props("outline")
    button.props["href"] = address(workspace, result)
    return button.props("target=_blank" if is_page else "download")
