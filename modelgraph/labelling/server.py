"""A session behind HTTP, for one browser on this machine. `report/assets/live.js` is the other end."""

import asyncio
import json
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from typing import Any

import numpy as np
import uvicorn
from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.labelling.messages import Conflict, Decision, Design, Refit
from modelgraph.labelling.session import Session

LOOPBACK = "127.0.0.1"
MOST_BYTES = 16_000_000  # of a request
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_SENT_AS_THEY_ARE = ("uint8", "uint16", "int16")


def serve(start: Callable[[], Session], port: int, announce: Callable[[str], None]) -> None:
    """Until it is interrupted. Port 0 is any free one. `announce` gets the page's address."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(f"--port {port}: cannot be used: {error.strerror}. Leave it out for a free one.") from error
    # Without this, a small reply waits 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with closing(listener), ThreadPoolExecutor(1) as thread:
        server = _Server(thread, thread.submit(start).result())
        announce(f"http://{LOOPBACK}:{listener.getsockname()[1]}/?token={server.token}")
        settings = uvicorn.Config(server.application(), log_level="warning", ws="none", proxy_headers=False)
        uvicorn.Server(settings).run([listener])


class _Nothing(BaseModel):
    pass


def _pixels(plane: Array) -> Response:
    kind = plane.dtype.name if plane.dtype.name in _SENT_AS_THEY_ARE else "float32"
    content = plane.astype(np.dtype(kind), copy=False).tobytes()
    height, width = plane.shape
    return Response(content, headers={"X-Plane": f"{kind} {width} {height}"}, media_type="application/octet-stream")


def _json(content: Any) -> Response:
    """In ASCII, since a file's name need not be Unicode."""
    return Response(json.dumps(content, allow_nan=False), media_type="application/json")


class _Server:
    """The session lives on one thread, so that its work never overlaps."""

    def __init__(self, thread: ThreadPoolExecutor, session: Session) -> None:
        self.thread, self.session, self.token = thread, session, secrets.token_urlsafe(24)

    def application(self) -> Starlette:
        case = "/cases/{number:int}"
        routes = [
            self._route("/", lambda: self.session.page(), HTMLResponse),
            self._route("/status", lambda: self.session.status()),
            self._route(case, lambda number: self.session.open(number)),
            self._route(case + "/planes/{source:int}/{pane:int}/{level:int}", self._plane, _pixels),
            self._route(case + "/fit", lambda body, number: self.session.refit(number, body), takes=Refit),
            self._route(case + "/decision", lambda body, number: self.session.decide(number, body), takes=Decision),
            self._route(case + "/graph", self._design, takes=Design),
            self._route("/labels", lambda _: self.session.add_labels(), takes=_Nothing),
        ]
        return Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, self._guard)], lifespan=self._life)

    def _plane(self, **where: int) -> Array:
        return self.session.plane(**where)

    def _design(self, design: Design, number: int) -> None:
        self.session = self.session.with_graph(number, design)

    def _route(
        self,
        path: str,
        work: Callable[..., Any],
        reply: Callable[[Any], Response] = _json,
        takes: type[BaseModel] | None = None,
    ) -> Route:
        async def answer(request: Request) -> Response:
            try:
                body = [takes.model_validate_json(await request.body())] if takes else []
            except ValidationError as error:
                return PlainTextResponse(f"The request is malformed: {error.errors()[0]['msg']}.", 400)
            try:
                return reply(await asyncio.wrap_future(self.thread.submit(work, *body, **request.path_params)))
            except InputError as error:
                text = str(error).encode(errors="replace")
                return PlainTextResponse(text, 409 if isinstance(error, Conflict) else 422)

        return Route(path, answer, methods=["POST" if takes else "GET"])

    async def _guard(self, request: Request, onward: Callable[[Request], Awaitable[Response]]) -> Response:
        response = self._refusal(request) or await onward(request)
        response.headers.update(_HEADERS)
        return response

    def _refusal(self, request: Request) -> Response | None:
        """Host stops a site that points its name at this machine. Its port is free, so that a tunnel works."""
        headers = request.headers
        host, token = headers.get("host", ""), headers.get("x-token") or request.query_params.get("token", "")
        if host.partition(":")[0] not in (LOOPBACK, "localhost") or headers.get("origin") not in (
            None,
            f"http://{host}",
        ):
            return PlainTextResponse("Only the page at the printed address is served.", 403)
        if not secrets.compare_digest(token.encode(), self.token.encode()):
            return PlainTextResponse("Open the address that the command printed, with its token.", 403)
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MOST_BYTES:
            return PlainTextResponse(f"A request must state its size, and have at most {MOST_BYTES:,} bytes.", 413)
        return None

    @asynccontextmanager
    async def _life(self, _: Starlette) -> AsyncIterator[None]:
        yield
        await asyncio.wrap_future(self.thread.submit(self.session.close))
