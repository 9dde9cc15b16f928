"""Who may talk to the server: the Host, the Origin and the token are checked before anything else."""

import hmac
from collections.abc import Collection
from typing import Any
from urllib.parse import quote, urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..engine.calls.machine import is_loopback
from ..reports.html import page
from ..values import sha256

COOKIE = "council"
MAX_BODY_BYTES = 32_000_000

_POLICY = "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; "
_POLICY += "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
_HEADERS = {
    "content-security-policy": _POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


def same(one: str, other: str) -> bool:
    return hmac.compare_digest(one.encode(errors="replace"), other.encode(errors="replace"))


def cookie_for(token: str) -> str:
    """Not the token itself, since a browser sends a cookie to every port of a host."""
    return sha256("cookie", token)


class Guard:
    def __init__(self, app: ASGIApp, *, token: str | None, hosts: Collection[str] | None) -> None:
        """`hosts` are the names allowed besides loopback. None allows any, which only a token makes safe."""
        self._app = app
        self._token = token
        self._hosts = hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        received = 0

        async def bounded() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > MAX_BODY_BYTES:
                raise HTTPException(413, "The request is over the limit of 32 MB. A decision may be 10 MB.")
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *((k.encode(), v.encode()) for k, v in _HEADERS.items())]
            await send(message)

        await (self._refusal(Request(scope)) or self._app)(scope, bounded, with_headers)

    def _refusal(self, request: Request) -> Response | None:
        headers, path = request.headers, request.scope["path"]
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        try:
            name, origin_host = urlsplit(f"//{host}").hostname or "", urlsplit(origin or "").netloc.lower()
        except ValueError:
            return _refused(path, 400, "The Host or the Origin is malformed.")
        if not (self._hosts is None or is_loopback(name) or name in self._hosts):
            return _refused(path, 403, "This Host is not served. Start the server with --allow-host to add it.")
        is_foreign = request.method != "GET" and headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if is_foreign or (origin is not None and origin_host != host):
            return _refused(path, 403, "Requests from another origin are refused.")
        if not self._token or path in ("/login", "/logout") or path.startswith("/static/"):
            return None
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if (scheme.lower() == "bearer" and same(given, self._token)) or same(
            request.cookies.get(COOKIE, ""), cookie_for(self._token)
        ):
            return None
        if path.startswith(("/api/", "/v1/")) or path == "/openapi.json":
            return _refused(path, 401, "Send the server's token, as `Authorization: Bearer TOKEN`.")
        wanted = f"{quote(path)}?{request.url.query}".rstrip("?") if request.method == "GET" else "/"
        return HTMLResponse(page("login", title="Sign in", served=True, wanted=wanted, wrong=False), 401)


def error_body(path: str, status: int, message: str) -> dict[str, Any]:
    """Under /v1 it has OpenAI's shape."""
    kinds = {401: "authentication_error", 402: "insufficient_quota", 403: "permission_error"}
    kind = kinds.get(status, "server_error" if status >= 500 else "invalid_request_error")
    code = {401: "invalid_api_key", 402: "insufficient_quota", 404: "model_not_found"}.get(status)
    return {
        "error": {"message": message, "type": kind, "param": None, "code": code} if path.startswith("/v1/") else message
    }


def _refused(path: str, status: int, message: str) -> Response:
    return JSONResponse(
        error_body(path, status, message), status, {"www-authenticate": "Bearer"} if status == 401 else None
    )
