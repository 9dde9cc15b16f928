"""Signing in and out, and the static files."""

import re
from typing import Literal

from fastapi import Request as Http
from fastapi.responses import Response

from ...reports.html import asset
from .. import guard
from .common import Form, go, router, show


@router.get("/login")
async def sign_in() -> Response:
    return show("login", "Sign in", wanted="/", wrong=False)


@router.post("/login")
async def login(form: Form, request: Http) -> Response:
    token, wanted = request.app.state.token, str(form.get("next", ""))
    wanted = wanted if re.fullmatch(r"/(?![/\\])[!-~]*", wanted) else "/"
    if token and not guard.same(str(form.get("token", "")).strip(), token):
        return show("login", "Sign in", 401, wanted=wanted, wrong=True)
    response = go(wanted)
    if token:
        # Lax, so that a link from another site opens. No GET changes anything, and a foreign POST is refused.
        is_secure = request.url.scheme == "https"
        response.set_cookie(guard.COOKIE, guard.cookie_for(token), httponly=True, samesite="lax", secure=is_secure)
        response.set_cookie("council_signed_in", "1", samesite="lax", secure=is_secure)
    return response


@router.post("/logout")
async def logout() -> Response:
    response = go("/login")
    for name in (guard.COOKIE, "council_signed_in"):
        response.delete_cookie(name)
    return response


@router.get("/static/{name}")
async def static(name: Literal["style.css", "app.js"]) -> Response:
    return Response(asset(name), media_type="text/css" if name == "style.css" else "text/javascript")
