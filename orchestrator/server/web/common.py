"""What all the web app's pages use."""

import re
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Request as Http
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.datastructures import FormData

from ...reports.html import page
from ..drafts import MAX_FILES, Drafts
from ..guard import MAX_BODY_BYTES

PAGE = 100

router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)

# What the command line and the API call a thing, and what the forms call it.
_FORM_WORDS = {
    r"The form: |the command line: ": "",
    r"(decision\.)?\bquestion: (it is empty|this key is).*": "Question: write the question to decide.",
    r"\b(?:decision\.)?(options|evidence)\[(\d+)\]": lambda m: f"{m[1].rstrip('s').capitalize()} {int(m[2]) + 1}",
    r"\bdecision\.(\w)": lambda found: found[1].upper(),
    r"--max-cost ([\d.]+)( \(or --max-tokens \d+\))?": r"a cap of $\1",
    r"(?<=higher )--max-cost": "cap",
    r"--max-cost": "the cap",
    r"--stop-early": "stopping early",
    r"\bmax_cost\b": "Cap",
    r"Name one of its columns, as in --map id=Name\.": "Remove what stands above the header, and upload it again.",
    r"Name one with --sheet, or save it alone\.": "Go back, and name one under Sheet name.",
    r"`council draft FILE` has a model turn": "The button “Have a model draft the decision” turns",
    r"--repo\b": "Folder",
}


async def _form(request: Http) -> Any:
    async with request.form(max_files=MAX_FILES, max_fields=5000, max_part_size=MAX_BODY_BYTES) as form:
        yield form


def _drafts(request: Http) -> Drafts:
    drafts: Drafts = request.app.state.drafts
    return drafts


Form = Annotated[FormData, Depends(_form)]
Kept = Annotated[Drafts, Depends(_drafts)]
Position = Annotated[int, Query(ge=0, le=10**9)]


def show(template: str, title: str, status_code: int = 200, **variables: Any) -> HTMLResponse:
    return HTMLResponse(page(template, title=title, served=True, **variables), status_code)


def go(path: str) -> RedirectResponse:
    return RedirectResponse(path, 303)


def attachment(name: str) -> dict[str, str]:
    return {"content-disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}


def in_form_words(message: object, drafts: Drafts | None = None) -> str:
    text = re.sub(rf"{re.escape(str(drafts.folder))}/\w+/files/", "", str(message)) if drafts else str(message)
    for pattern, words in _FORM_WORDS.items():
        text = re.sub(pattern, words, text)  # type: ignore[call-overload]
    return text
