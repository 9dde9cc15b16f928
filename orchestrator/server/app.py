"""The web app and the HTTP API as one ASGI application, and serving it."""

import socket
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path

import anyio
import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from starlette.exceptions import HTTPException

from ..api.running import Options
from ..document import Heading, Paragraph
from ..engine.calls.machine import is_loopback
from ..engine.concurrency import at_once
from ..errors import ConflictError, CouncilError, InputError, NotFoundError
from . import chat, routes, web
from .bounds import Offer
from .drafts import Drafts
from .guard import Guard, error_body
from .run_manager import RunManager, open_manager
from .sheet_jobs import SheetJobs
from .web.common import in_form_words

SHORTEST_TOKEN = 8

_CODES = ((NotFoundError, 404), (ConflictError, 409), (InputError, 400), (CouncilError, 503))


def create_app(manager: RunManager, *, token: str | None, hosts: Collection[str] | None) -> FastAPI:
    # FastAPI's own documentation pages load scripts from another host.
    app = FastAPI(title="Council Orchestrator", version=version("council-orchestrator"), docs_url=None, redoc_url=None)
    app.state.manager, app.state.token = manager, token
    app.state.joining, app.state.ruling = anyio.Lock(), anyio.Lock()
    app.state.drafts = drafts = Drafts(manager.store.database.name)
    app.state.sheet_jobs = SheetJobs(manager, drafts, partial(web.sheets.arguments_of, manager))
    for name, model in chat.chat_models(manager).items():
        chat.request_of(name, model, "Is this model well defined?")
    app.include_router(routes.router)
    app.include_router(chat.router)
    app.include_router(web.router)
    for kind in (CouncilError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(Guard, token=token, hosts=hosts)
    return app


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:8])
        code, message = 422, "; ".join(faults).encode(errors="replace").decode()
    elif isinstance(error, HTTPException):
        code, message = error.status_code, error.detail
    else:
        code, message = next(code for kind, code in _CODES if isinstance(error, kind)), str(error)
    if (path := request.url.path).startswith(("/api/", "/v1/")):
        code = 400 if code == 422 and path.startswith("/v1/") else code
        return JSONResponse(error_body(path, code, message), code)
    said = in_form_words(message, request.app.state.drafts)
    return web.show("document", "Council", code, blocks=[Heading("That did not work", 1), Paragraph(said)])


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Whoever calls `serve` says when it ends."""
        yield


async def serve(
    host: str,
    port: int,
    *,
    token: str | None,
    allowed_hosts: Sequence[str],
    roots: Sequence[Path],
    options: Options,
    offer: Offer,
    until: anyio.Event,
    tell: Callable[[str], object],
) -> None:
    if not (token or (is_loopback(host) and not allowed_hosts)):
        raise InputError(
            "Beyond loopback the server needs a token, since a request spends your money. Set COUNCIL_TOKEN."
        )
    if token and len(token) < SHORTEST_TOKEN:
        raise InputError(f"A token needs {SHORTEST_TOKEN} characters or more. Try: openssl rand -hex 24")
    hosts = [name.lower() for name in allowed_hosts] if allowed_hosts or is_loopback(host) else None
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --host or --port."
        ) from None
    with listener:
        async with open_manager("http", roots, options, offer) as manager:
            app = create_app(manager, token=token, hosts=hosts)
            await app.state.sheet_jobs.recover()
            server = _Server(uvicorn.Config(app, log_level="warning", lifespan="off", timeout_graceful_shutdown=1))

            async def stop() -> None:
                await until.wait()
                server.should_exit = True

            tell(f"Serving on http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
            await at_once([lambda: server.serve([listener])], beside=[stop])
