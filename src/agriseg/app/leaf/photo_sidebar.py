"""Beside the photo: the way to its neighbours, its figures, and whether a person has checked it."""

from collections.abc import Awaitable, Callable
from functools import partial

from nicegui import ui

from agriseg.app.frame import fact, notice
from agriseg.app.leaf.desk import Desk
from agriseg.app.leaf.drawing import Drawing
from agriseg.app.leaf.gallery import PER_SHEET
from agriseg.app.leaf.table import LeafTable
from agriseg.app.leaf.tools import Edit
from agriseg.leaf.corrections.album import Album
from agriseg.leaf.corrections.editor import Editor
from agriseg.leaf.scale import Scale


class PhotoSidebar:
    def __init__(
        self,
        desk: Desk,
        album: Album,
        name: str,
        apply: Callable[[Edit], Awaitable[None]],
        on_pick: Callable[[int], object],
        go_to: Callable[[str], object],
    ) -> None:
        self._order, self._go_to, self._apply, self._is_checked = desk.order(album), go_to, apply, False
        self._place = self._order.index(name)
        self._add_navigation(desk.address(album, sheet=self._place // PER_SHEET + 1))
        ui.label(name).classes("heading one-line").tooltip(name)
        self._facts = ui.element("div").classes("facts")
        self._no_scale = notice("")
        with ui.row().classes("spread") as self._scale_row:
            self._scale = ui.label().classes("muted")
            self._forget = ui.button("Remove", on_click=lambda: apply(lambda editor: editor.set_ruler(None)))
        self.table = LeafTable(on_pick)
        self._checked = ui.checkbox(
            "Checked: every leaf is outlined, and nothing else", on_change=self._check
        )
        self._checked.props("dense")
        with ui.row().classes("spread") as self._saved:
            ui.label("Your corrections are saved.").classes("muted")
            restore = ui.button("Discard them", on_click=lambda: apply(Editor.restore_outlines))
        for button in (self._forget, restore):
            button.props("flat dense")

    def _add_navigation(self, gallery: str) -> None:
        with ui.row().classes("spread"):
            ui.button("All photos", icon="grid_view").props("flat dense").props["href"] = gallery
            with ui.row().classes("items-center gap-1"):
                self._add_arrow("Previous photo", "chevron_left", -1)
                ui.label(f"{self._place + 1:,} of {len(self._order):,}").classes("muted")
                self._add_arrow("Next photo", "chevron_right", 1)

    def _add_arrow(self, title: str, icon: str, step: int) -> None:
        arrow = ui.button(icon=icon, on_click=partial(self.step, step))
        arrow.props(f'flat dense aria-label="{title}"')
        arrow.enabled = 0 <= self._place + step < len(self._order)

    def step(self, step: int) -> None:
        if 0 <= self._place + step < len(self._order):
            self._go_to(self._order[self._place + step])

    def show(self, drawing: Drawing) -> None:
        rows, scale = drawing.rows, drawing.scale
        self.table.show(rows)
        with self._facts.clear():
            fact(str(len(rows)), "leaf" if len(rows) == 1 else "leaves")
            if rows and all(row.area_cm2 for row in rows):
                fact(f"{sum(row.area_cm2 or 0 for row in rows):,.2f} cm²", "in all")
        reasons = (row.no_scale_reason for row in rows) if isinstance(scale, Scale) else [scale.reason]
        reason = next(filter(None, reasons), None)
        self._no_scale.text = f"No cm²: {reason}. Choose Scale, and click two points." if reason else ""
        self._scale_row.visible, self._forget.visible = isinstance(scale, Scale), drawing.ruler is not None
        self._scale.text = f"Scale from {scale.source.replace(':', ' ')}" if isinstance(scale, Scale) else ""
        self._is_checked = drawing.is_checked
        self._checked.value, self._saved.visible = drawing.is_checked, drawing.is_corrected

    async def _check(self) -> None:
        if (is_checked := bool(self._checked.value)) != self._is_checked:
            await self._apply(lambda editor: editor.set_checked(is_checked))
