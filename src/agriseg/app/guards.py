"""What keeps other websites out of the app, and the app off the internet."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
MAX_UPLOAD_BYTES = 200 * 10**6
_FORM_BYTES = 10_000
"""Room for the form that wraps a file."""
_HEADERS = {
    # Vue compiles its templates in the browser, which takes the two `unsafe` sources.
    "Content-Security-Policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; "
    "frame-ancestors 'none'; form-action 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
}


class Guard:
    """Stands before every request and websocket."""

    def __init__(self, app: ASGIApp, port: int) -> None:
        self._app = app
        endings = [f":{port}", ""] if port == 80 else [f":{port}"]
        self._hosts = {name + ending for name in (LOOPBACK, "localhost") for ending in endings}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        refusal = None if scope["type"] == "lifespan" else self._refusal(Headers(scope=scope))
        if refusal is None:
            await self._app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await refusal(scope, receive, send)

    def _refusal(self, headers: Headers) -> PlainTextResponse | None:
        host = headers.get("host", "").lower()
        if host not in self._hosts:  # A website can point its own name at this computer.
            return PlainTextResponse("Open the app at the address that `agriseg app` printed.", 403)
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        is_link = headers.get("sec-fetch-dest") == "document"
        if headers.get("origin", f"http://{host}") != f"http://{host}" or (is_foreign and not is_link):
            return PlainTextResponse("Other websites may not use this app.", 403)
        if "transfer-encoding" in headers:
            return PlainTextResponse("An upload must state its size.", 411)
        if int(headers.get("content-length", 0)) > MAX_UPLOAD_BYTES + _FORM_BYTES:
            return PlainTextResponse(f"An upload may have {MAX_UPLOAD_BYTES // 10**6} MB at most.", 413)
        return None
