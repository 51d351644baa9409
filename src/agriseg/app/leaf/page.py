"""The leaf pages' addresses. Their code loads OpenCV, so it is imported at the first visit."""

from functools import cache
from typing import TYPE_CHECKING

from nicegui import app, ui
from starlette.responses import PlainTextResponse, Response

from agriseg.app.workspace import Workspace
from agriseg.errors import InputError

if TYPE_CHECKING:
    from agriseg.app.leaf.desk import Desk

_PATIENCE_S = 120


def register(workspace: Workspace) -> None:
    @cache
    def desk() -> Desk:
        from agriseg.app.leaf.desk import Desk

        return Desk(workspace)

    @ui.page("/leaves", response_timeout=_PATIENCE_S)
    async def leaves(folder: str | None = None, sheet: int = 1) -> None:
        from agriseg.app.leaf.album_page import show_album

        await show_album(desk(), folder, sheet)

    @ui.page("/leaves/photo", response_timeout=_PATIENCE_S)
    async def photo(folder: str, name: str, tool: str = "select") -> None:
        from agriseg.app.leaf.photo_page import show_photo

        await show_photo(desk(), folder, name, tool)

    @app.get("/leaves/picture")
    def picture(name: str) -> Response:
        from agriseg.app.leaf.drawing import picture_jpeg

        try:
            return Response(picture_jpeg(workspace.path(name)), media_type="image/jpeg")
        except InputError as error:
            return PlainTextResponse(workspace.shorten(error), 403)
