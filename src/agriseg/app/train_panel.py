"""Train on the user's outlines, and watch the score."""

import re
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path

from nicegui import ui

from agriseg.app import jobs
from agriseg.app.frame import ACCENT, explained, notice
from agriseg.app.job_view import JobView
from agriseg.app.workspace import Workspace

_MINUTES = {0.5: "30 s", 2: "2 min", 5: "5 min", 15: "15 min"}
_SCORES = {
    "SBD": "Match with held-out leaves",
    "mIoU": "Score on held-out labels (mIoU)",
    "fit": "Match with your outlines",
}
"""By the word before it in the training's status. The first that is reported is shown."""


def next_model(folder: Path, stem: str) -> Path:
    """`stem-1.agriseg`, `stem-2.agriseg`, ...: the newest has the highest number, also after a deletion."""
    endings = [path.stem.removeprefix(f"{stem}-") for path in folder.glob(f"{stem}-*.agriseg")]
    last = max((int(ending) for ending in endings if ending.isdecimal()), default=0)
    return folder / f"{stem}-{last + 1}.agriseg"


def score_curve(steps: Sequence[tuple[str, float]]) -> tuple[str, list[tuple[float, float]]]:
    """What the score means, and its percent against the share of the training that was done."""
    for word, meaning in _SCORES.items():
        found = [(share, re.search(rf"\b{word} ([\d.]+)%", task)) for task, share in steps]
        if points := {round(share, 2): float(match[1]) for share, match in found if match}:
            return meaning, list(points.items())
    return "", []


class TrainPanel:
    """`make_call(minutes)` gives a `partial` of `tasks.train`, or raises InputError.

    `on_trained` gets the new model's path.
    """

    def __init__(
        self,
        workspace: Workspace,
        key: str,
        make_call: Callable[[float], Callable[..., Path]],
        on_trained: Callable[[Path], object],
    ) -> None:
        self._workspace, self._key, self._make_call = workspace, key, make_call
        if not (find_spec("torch") and find_spec("timm")):
            notice(
                "Training needs PyTorch. Your outlines are saved all the same. To train on them, run "
                'pip install ".[train]" in the agriseg folder, and start the app again.'
            )
            return
        with ui.row().classes("spread") as controls:
            self._minutes = ui.select(_MINUTES, value=2, label="For").classes("w-28")
            ui.button("Train", icon="model_training", on_click=self._start).classes("grow self-stretch")
        self._view = JobView(workspace, key, on_trained, controls, cancel="Stop and keep")
        with ui.column().classes("job score") as self._score:
            with ui.row().classes("spread"):
                self._meaning = ui.label().classes("muted")
                self._value = ui.label().classes("heading")
            self._curve = ui.html(sanitize=False)
        self._notes = ui.label().classes("muted")
        self._follow()
        ui.timer(0.5, self._follow)

    def _start(self) -> None:
        with explained(self._workspace):
            self._view.start(self._make_call(self._minutes.value))

    def _follow(self) -> None:
        job = jobs.latest.get(self._key)
        self._meaning.text, points = score_curve(job.steps if job else [])
        self._notes.text = self._workspace.shorten(" ".join(job.notes)) if job else ""
        self._score.visible = bool(points)
        if points:
            self._value.text = f"{points[-1][1]:.0f}%"
            self._curve.content = _chart(points)


def _chart(points: Sequence[tuple[float, float]]) -> str:
    """An SVG from 0 to 100%, which fills from the left as the training goes on."""
    places = [(4 + 312 * share, 68 - 0.64 * percent) for share, percent in points]
    line = " ".join(f"{x:.1f},{y:.1f}" for x, y in places)
    (first, _), (last, height) = places[0], places[-1]
    return (
        '<svg viewBox="0 0 320 72" width="100%"><path d="M4 4H316M4 36H316M4 68H316" stroke="#dde3dd"/>'
        f'<polygon points="{first},68 {line} {last},68" fill="{ACCENT}" opacity=".12"/>'
        f'<polyline points="{line}" fill="none" stroke="{ACCENT}" stroke-width="2" stroke-linejoin="round"/>'
        f'<circle cx="{last}" cy="{height}" r="3.5" fill="{ACCENT}"/></svg>'
    )
