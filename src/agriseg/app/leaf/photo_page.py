"""One photo: its outlines beside its table, and the tools to correct them."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from urllib.parse import urlencode

import numpy as np
from nicegui import ui
from nicegui.events import GenericEventArguments, KeyEventArguments

from agriseg.app import jobs
from agriseg.app.frame import explained, workbench
from agriseg.app.leaf import sam
from agriseg.app.leaf.desk import Desk, job_key
from agriseg.app.leaf.dialogs import ask_distance, get_sam
from agriseg.app.leaf.drawing import Canvas, Drawing
from agriseg.app.leaf.photo_sidebar import PhotoSidebar
from agriseg.app.leaf.start import begin, show_start
from agriseg.app.leaf.tools import TOOLS, Click, Edit, stroke_edit
from agriseg.errors import InputError
from agriseg.leaf.corrections import edits
from agriseg.leaf.corrections.album import Album
from agriseg.leaf.corrections.editor import Editor
from agriseg.leaf.corrections.labels import Ruler
from agriseg.leaf.traits import HIDDEN


async def show_photo(desk: Desk, folder: str, name: str, tool: str) -> None:
    begin(desk)
    try:
        album = await asyncio.to_thread(desk.album, folder)
        order = await asyncio.to_thread(desk.order, album)
        if name not in order:
            raise InputError(
                f"{name}: this is not among the measured photos of {folder}. Open the folder again."
            )
        drawing, version = await asyncio.to_thread(desk.work_on, album, name, None, Drawing.of)
    except (InputError, OSError) as error:
        show_start(desk, error)
        return
    page = _PhotoPage(desk, album, name, drawing, version, tool if tool in TOOLS else "select")
    if tool == "add":  # It may have a question to ask, for which the page must be there.
        ui.timer(0, partial(page.choose_tool, tool), once=True)


class _PhotoPage:
    def __init__(
        self, desk: Desk, album: Album, name: str, drawing: Drawing, version: str, tool: str
    ) -> None:
        self._desk, self._workspace, self._album, self._name = desk, desk.workspace, album, name
        self._drawing, self._version, self._photo = drawing, version, album.folder / name
        self._tool, self._selected, self._waits = tool, 0, 0
        self._last_click: Click | None = None
        self._turn, self._click_turn = asyncio.Lock(), asyncio.Lock()
        sidebar, stage = workbench()
        with sidebar.classes("photo-sidebar"):
            self._sidebar = PhotoSidebar(desk, album, name, self._apply, self._pick_row, self._go_to)
        with stage.classes("editor"):
            self._add_toolbar()
            self._add_hint()
            source = f"/leaves/picture?{urlencode({'name': self._workspace.name(self._photo)})}"
            self._canvas = Canvas(source, drawing.shape)
        self._canvas.on("pick", self._pick).on("point", self._point).on("stroke", self._stroke)
        ui.keyboard(self._key, repeating=False, ignore=["input"])
        self._show(drawing)

    def _add_toolbar(self) -> None:
        with ui.row().classes("toolbar"):
            self._buttons = {
                name: ui.button(name.capitalize(), icon=tool.icon, on_click=partial(self.choose_tool, name))
                for name, tool in TOOLS.items()
            }
            ui.space()
            self._undo = ui.button("Undo", icon="undo", on_click=lambda: self._apply(Editor.undo))
        for button in (*self._buttons.values(), self._undo):
            button.props("flat dense")

    def _add_hint(self) -> None:
        with ui.row().classes("hint"):
            self._spinner = ui.spinner(size="16px")
            self._hint = ui.label().props("role=status")
            self._retry = ui.button("Try another outline", icon="autorenew", on_click=self._try_another)
            self._delete = ui.button(
                "Delete", icon="delete", color="negative", on_click=self._delete_selected
            )
            self._hide = ui.button(on_click=self._toggle_hidden)
        for button in (self._retry, self._delete, self._hide):
            button.props("flat dense")

    def _show(self, drawing: Drawing) -> None:
        self._drawing, self._undo.enabled = drawing, drawing.can_undo
        self._canvas.show(drawing)
        self._sidebar.show(drawing)
        self._select(0)

    def _select(self, number: int) -> None:
        self._selected = number if number <= len(self._drawing.rows) else 0
        self._sidebar.table.select(self._selected)
        self._show_state()

    def _show_state(self, doing: str = "") -> None:
        number, tool = self._selected, TOOLS[self._tool]
        self._canvas.set(gesture=tool.gesture, selected=number, busy=self._waits > 0)
        for name, button in self._buttons.items():
            button.props["aria-pressed"] = str(name == self._tool).lower()
        is_merging = self._tool == "merge"
        selection = f"Now click the piece to join to {number}." if is_merging else f"Leaf {number}"
        self._hint.text = doing or (selection if number else tool.hint)
        self._spinner.visible = self._waits > 0
        self._retry.visible = self._last_click is not None and not number
        self._delete.visible = self._hide.visible = bool(number) and not is_merging
        self._hide.text = "Mark as fully visible" if self._is_hidden(number) else "Mark as partly hidden"

    def _is_hidden(self, number: int) -> bool:
        return bool(number) and HIDDEN in self._drawing.rows[number - 1].flags

    @contextmanager
    def _waiting(self, doing: str = "") -> Iterator[None]:
        self._waits += 1
        self._show_state(doing)
        try:
            with explained(self._workspace):
                yield
        finally:
            self._waits -= 1
            self._show_state()

    async def _apply(self, edit: Edit) -> None:
        """Whether or not the edit works, the page then shows the photo as it is saved."""
        work_on, album, name = self._desk.work_on, self._album, self._name
        self._select(0)
        with self._waiting():
            async with self._turn:
                self._last_click = None
                with explained(self._workspace):
                    await asyncio.to_thread(work_on, album, name, self._version, edit)
                    self._last_click = edit if isinstance(edit, Click) else None
                drawing, self._version = await asyncio.to_thread(work_on, album, name, None, Drawing.of)
                self._show(drawing)
        self._desk.write_tables_soon(self._album)

    async def choose_tool(self, tool: str) -> None:
        self._tool = "draw" if tool == "add" and not await get_sam(self._workspace) else tool
        self._select(0)
        if self._tool == "add":
            with self._waiting("Getting this photo ready for clicks…"):
                await asyncio.to_thread(self._desk.sam.run, partial(sam.prepare, self._photo))

    def _go_to(self, name: str) -> None:
        ui.navigate.to(self._desk.address(self._album, "/photo", name=name, tool=self._tool))

    async def _pick_row(self, number: int) -> None:
        self._canvas.run_method("reveal", number)
        await self._choose(number)

    async def _pick(self, event: GenericEventArguments) -> None:
        await self._choose(event.args)

    async def _choose(self, number: int) -> None:
        if self._turn.locked():  # The leaves are about to get other numbers.
            return
        if self._tool == "merge" and (first := self._selected) and number not in (0, first):
            await self._apply(lambda editor: editor.set_leaves(edits.merge(editor.leaves, first, number)))
        else:
            self._select(number)

    async def _point(self, event: GenericEventArguments) -> None:
        (x, y), (height, width) = event.args, self._drawing.shape
        if 0 <= x < width and 0 <= y < height:
            with self._waiting():
                call = partial(sam.masks_at, self._photo, x / width, y / height)
                async with self._click_turn:  # Threads that wait for SAM together would go on in any order.
                    outlines = await asyncio.to_thread(self._desk.sam.run, call)
                await self._apply(Click((x, y), *outlines))

    async def _try_another(self) -> None:
        if self._last_click:
            await self._apply(self._last_click)

    async def _stroke(self, event: GenericEventArguments) -> None:
        if self._tool == "scale":
            await self._set_scale(tuple(event.args[0]), tuple(event.args[-1]))
        else:
            await self._apply(stroke_edit(self._tool, np.array(event.args, float)))

    async def _set_scale(self, start: tuple[float, float], end: tuple[float, float]) -> None:
        self._canvas.set(ruler=[start, end])
        answer = await ask_distance(self._workspace, start, end)
        if answer is None:
            self._canvas.show(self._drawing)
            return
        ruler, is_for_all = answer
        await self.choose_tool("select")
        if is_for_all:
            await self._scale_album(ruler)
        else:
            await self._apply(lambda editor: editor.set_ruler(ruler))

    async def _scale_album(self, ruler: Ruler) -> None:
        with explained(self._workspace):
            if jobs.is_running(job_key("measure", self._album)):
                raise InputError("The photos are being measured. Set the scale when that is done.")
            if self._drawing.ruler:
                await self._apply(lambda editor: editor.set_ruler(None))
            scale = {"dpi": None, "scale": None, "px_per_cm": float(f"{ruler.px_per_cm:.5g}")}
            self._desk.start_measuring(self._album, self._album.settings().model_copy(update=scale))
            ui.navigate.to(self._desk.address(self._album))

    async def _delete_selected(self) -> None:
        if number := self._selected:
            await self._apply(lambda editor: editor.set_leaves(edits.delete(editor.leaves, number)))

    async def _toggle_hidden(self) -> None:
        if number := self._selected:
            is_hidden = not self._is_hidden(number)
            await self._apply(
                lambda editor: editor.set_leaves(edits.mark_hidden(editor.leaves, number, is_hidden))
            )

    async def _key(self, event: KeyEventArguments) -> None:
        if not event.action.keydown:
            return
        if event.key.delete or event.key.backspace:
            await self._delete_selected()
        elif event.key == "z" and (event.modifiers.ctrl or event.modifiers.meta):
            await self._apply(Editor.undo)
        elif event.key.escape:
            self._select(0)
        elif (event.key.arrow_left or event.key.arrow_right) and not event.modifiers.alt:
            self._sidebar.step(1 if event.key.arrow_right else -1)
