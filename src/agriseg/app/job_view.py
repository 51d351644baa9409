"""A job's progress, with a way to cancel it, and its error if it fails."""

import time
from collections.abc import Callable
from typing import Any

from nicegui import binding, ui
from nicegui.events import UiEventArguments, handle_event

from agriseg.app import jobs
from agriseg.app.frame import notice
from agriseg.app.workspace import Workspace

POLL_S = 0.05


class JobView:
    """Follows the jobs under `key`, also one that was started before the page was loaded.

    `on_done` gets the result of each job that ends while the page is open, and `on_stopped` is called if
    one fails or is cancelled. `buttons` hide while one runs.
    """

    is_idle = binding.BindableProperty()

    def __init__(
        self,
        workspace: Workspace,
        key: str,
        on_done: Callable[[Any], object],
        *buttons: ui.element,
        cancel: str = "Cancel",
        on_stopped: Callable[[], object] = lambda: None,
    ) -> None:
        self._workspace, self._key, self._on_done, self._buttons = workspace, key, on_done, buttons
        self._on_stopped = on_stopped
        self.is_idle = not jobs.is_running(key)
        job = jobs.latest.get(key)
        # A failure while no tab was open is still news.
        self._settled = job if job and (job.was_seen or job.state == "done") else None
        with ui.column().classes("job") as self._box:
            # The clock shows that it is alive. An animation would take CPU time from the job.
            self._bar = ui.linear_progress(show_value=False, size="8px").props("rounded instant-feedback")
            with ui.row().classes("spread"):
                self._status = ui.label().classes("muted")
                self._cancel = ui.button(cancel, on_click=lambda: jobs.latest[key].cancel())
                self._cancel.props("flat dense")
        self._error = notice("", "error")
        self._box.visible = False
        ui.timer(POLL_S, self._follow)

    def start(self, call: Callable[..., object]) -> None:
        jobs.start(self._key, call)
        self._follow()

    def _follow(self) -> None:
        job = jobs.latest.get(self._key)
        if job is None or job is self._settled:
            return
        state = job.state
        self.is_idle, self._box.visible = state != "running", state == "running"
        for button in self._buttons:
            button.visible = state != "running"
        self._error.text = self._workspace.shorten(job.error) if state == "failed" else ""
        if state == "running":
            self._show(job)
            return
        self._settled, job.was_seen = job, True
        ended = UiEventArguments(sender=self._box, client=self._box.client)
        # This awaits a handler that is a coroutine.
        handle_event(lambda: self._on_done(job.result) if state == "done" else self._on_stopped(), ended)

    def _show(self, job: jobs.Job[Any]) -> None:
        task, share = job.steps[-1]
        minutes, seconds = divmod(int(time.monotonic() - job.started), 60)
        doing = "Stopping" if job.is_stopping else task.partition(":")[0]
        self._status.text = f"{doing} · {minutes}:{seconds:02}"
        self._bar.value = round(share, 2)  # Only changes are sent.
        self._cancel.enabled = not job.is_stopping
