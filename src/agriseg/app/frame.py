"""What every page shares: the header, the theme, and the ways to lay out and to say things."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from nicegui import ui

from agriseg.app.workspace import Workspace
from agriseg.errors import InputError

ACCENT = "#2f7d45"
LOGO = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32">'
    f'<rect width="32" height="32" rx="8" fill="{ACCENT}"/>'
    '<path d="M9 23C8 13 14 8 24 8c0 10-5 16-15 15z" fill="#fff"/>'
    f'<path d="M8 24l10-10" stroke="{ACCENT}" stroke-width="2" stroke-linecap="round"/></svg>'
)
_SECTIONS = {"Field": "/field", "Leaves": "/leaves"}
_STYLE = Path(__file__).with_name("style.css").read_text("utf-8")

ui.button.default_props("no-caps unelevated")
for _control in (ui.input, ui.number, ui.select):
    _control.default_props("dense outlined")
ui.toggle.default_props("no-caps unelevated")


def frame(workspace: Workspace, section: str = "") -> None:
    """Begin a page. `section` is its entry in the header."""
    ui.page_title(f"{section} · agriseg" if section else "agriseg")
    ui.colors(primary=ACCENT, negative="#b3261e", warning="#d9922b")
    ui.add_css(_STYLE)
    with ui.element("header").classes("top"):
        with ui.link(target="/").classes("brand"):
            ui.html(LOGO, sanitize=False)
            ui.label("agriseg")
        for name, address in _SECTIONS.items():
            ui.link(name, address).classes("section current" if name == section else "section")
        with ui.element("div").classes("place").tooltip(f"The app sees only {workspace.root}"):
            ui.icon("folder_open")
            ui.label(workspace.root.name)


def workbench() -> tuple[ui.column, ui.element]:
    """A sidebar of controls and a stage that fills the window. In a narrow one, the stage is on top."""
    with ui.element("main").classes("workbench"):
        return ui.column().classes("sidebar"), ui.element("div").classes("stage")


@contextmanager
def welcome(icon: str, title: str, text: str) -> Iterator[None]:
    """A page with nothing to show yet. Put what the user can do inside."""
    with ui.column().classes("welcome"):
        ui.icon(icon).classes("emblem")
        ui.label(title).classes("title").props('role="heading" aria-level="1"')
        ui.label(text).classes("lead")
        yield


def notice(text: str, kind: Literal["note", "error"] = "note") -> ui.label:
    """A message that stays on the page. Without text it takes no room."""
    return ui.label(text).classes(f"notice {kind}").props(f'role="{"alert" if kind == "error" else kind}"')


def fact(value: str, meaning: str) -> None:
    """A headline figure. Put several in `ui.element("div").classes("facts")`."""
    with ui.element("div"):
        ui.label(value).classes("value")
        ui.label(meaning).classes("muted")


def complain(message: str) -> None:
    ui.notify(message, type="negative", multi_line=False, close_button="Close", timeout=15_000)


@contextmanager
def explained(workspace: Workspace) -> Iterator[None]:
    """Show bad input as a message, and carry on after the block."""
    try:
        yield
    except (InputError, OSError) as error:
        complain(workspace.shorten(error))
