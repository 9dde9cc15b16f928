"""The council as a model: OpenAI's chat completions, each answered by a stored run."""

import json
import time
from collections.abc import AsyncIterator
from functools import partial
from typing import Any, Literal

from fastapi import APIRouter, Request as Http
from fastapi.responses import JSONResponse, Response, StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from ..api.stored import stored_result
from ..engine.money.budget import met_its_cap
from ..engine.results import Result
from ..engine.runner import new_run_id
from ..errors import CouncilError, InputError, NotFoundError
from ..protocols import reporting as common
from ..protocols.registry import installed
from ..reports.markdown import to_markdown
from ..reports.results import own_part
from ..settings.config import ChatModel
from ..store import served
from ..store.records import ANSWERED, ENDED
from .guard import error_body
from .requests import Request, request_for
from .routes import Manager
from .run_manager import RunManager

KEEP_ALIVE_SECONDS = 5
RETRY_SECONDS = 24 * 3600
PREFIX = "chat-"

_BUILT_IN = {
    "council": ChatModel(),
    "council-lightweight": ChatModel(options={"mode": "lightweight"}),
    "mixture": ChatModel(protocol="mixture"),
}

router = APIRouter(prefix="/v1")


class Message(BaseModel):
    model_config = ConfigDict(extra="allow")

    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[dict[str, Any]] | None = None

    @property
    def text(self) -> str:
        parts = self.content if isinstance(self.content, list) else [{"type": "text", "text": self.content or ""}]
        if self.role in ("tool", "function") or (self.model_extra or {}).get("tool_calls"):
            raise InputError("A council calls no tools, so it takes no tool calls or their results.")
        if odd := [part.get("type") for part in parts if part.get("type") != "text"]:
            raise InputError(f"A council reads only text, and no {str(odd[0])[:40]} part.")
        return "\n\n".join(str(part.get("text", "")) for part in parts)


class Completion(BaseModel):
    """Sampling fields such as `temperature` and `max_tokens` are accepted and ignored."""

    model_config = ConfigDict(extra="allow")

    model: str
    messages: list[Message] = Field(min_length=1)
    stream: bool | None = False
    n: int | None = 1


def chat_models(manager: RunManager) -> dict[str, ChatModel]:
    return _BUILT_IN | manager.bounds.config.chat_models


def request_of(name: str, model: ChatModel, question: str, context: str = "") -> Request:
    given = {"decision": {"question": question, "context": context}, "models": model.pool, **model.options}
    return request_for(model.protocol, given, f"The model {name}")


@router.get("/models")
async def models(manager: Manager) -> dict[str, Any]:
    return {"object": "list", "data": [await one_model(name, manager) for name in chat_models(manager)]}


@router.get("/models/{name:path}")
async def one_model(name: str, manager: Manager) -> dict[str, Any]:
    if name not in chat_models(manager):
        raise NotFoundError(f"The model {name[:80]!r} does not exist. There are: {', '.join(chat_models(manager))}.")
    return {"id": name, "object": "model", "created": 0, "owned_by": "council"}


@router.post("/chat/completions", response_model=None)
async def complete(body: Completion, manager: Manager, http: Http) -> Response:
    """The last user message is the question, and the other messages are its context."""
    await one_model(body.model, manager)
    _refuse_what_cannot_be_honoured(body)
    *earlier, last = body.messages
    context = "\n\n".join(f"{each.role.capitalize()}:\n{each.text}" for each in earlier if each.text.strip())
    request = request_of(body.model, chat_models(manager)[body.model], last.text, context)
    run_id = await _run_for(request, manager, http)
    head = {"id": f"chatcmpl-{run_id}", "created": int(time.time()), "model": body.model}
    headers = {"x-council-run-id": run_id}
    if body.stream:
        with_usage = (body.model_extra or {}).get("stream_options") or {}
        events = _events(
            run_id, manager, head, usage_apart=isinstance(with_usage, dict) and bool(with_usage.get("include_usage"))
        )
        return StreamingResponse(events, media_type="text/event-stream", headers=headers | {"x-accel-buffering": "no"})
    while not await manager.has_ended(run_id, within=1):
        if await http.is_disconnected():
            return Response(status_code=499)
    code, result = await _outcome(run_id, manager)
    if not isinstance(result, Result):
        return JSONResponse(result, code, headers | {"x-should-retry": "false"})
    if not await http.is_disconnected():
        await _mark_delivered(run_id, manager)
    choice = {"index": 0, "message": {"role": "assistant", "content": _text(result)}, "finish_reason": "stop"}
    return JSONResponse(head | {"object": "chat.completion", "choices": [choice], **_totals(result)}, headers=headers)


def _refuse_what_cannot_be_honoured(body: Completion) -> None:
    extra = body.model_extra or {}
    asked = [name for name in ("tools", "functions", "audio", "logprobs") if extra.get(name)]
    asked += ["response_format"] * (extra.get("response_format") not in (None, {"type": "text"}))
    asked += ["n above 1"] * (body.n not in (None, 1))
    if asked:
        raise InputError(f"A council gives one answer in plain text, so it cannot honour {asked[0]}.")
    if body.messages[-1].role != "user":
        raise InputError("The last message must be the user's question.")


async def _run_for(request: Request, manager: RunManager, http: Http) -> str:
    """The same request joins its run until an answer has been delivered, so that a client's retry pays nothing."""
    find = partial(served.undelivered, request=request.digest, prefix=PREFIX, since=time.time() - RETRY_SECONDS)
    async with http.app.state.joining:
        if not (run_id := await manager.store.database.read(find)):
            return (await manager.start(request, run_id=PREFIX + new_run_id())).run_id
        if await manager.store.status(run_id) not in (*ENDED, "running"):
            await manager.resume(run_id, max_cost=manager.bounds.cap(None))
        return run_id


async def _mark_delivered(run_id: str, manager: RunManager) -> None:
    await manager.store.database.write(partial(served.want, run_id=run_id, wanted=False))


async def _events(run_id: str, manager: RunManager, head: dict[str, Any], *, usage_apart: bool) -> AsyncIterator[str]:
    def chunk(delta: dict[str, str] | None, reason: str | None = None, **more: Any) -> str:
        choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": reason}]
        return f"data: {json.dumps(head | {'object': 'chat.completion.chunk', 'choices': choices, **more})}\n\n"

    yield chunk({"role": "assistant", "content": ""})
    while not await manager.has_ended(run_id, within=KEEP_ALIVE_SECONDS):
        yield ": keep-alive\n\n"
    _, result = await _outcome(run_id, manager)
    if not isinstance(result, Result):
        yield f"data: {json.dumps(result)}\n\n"
        return
    yield chunk({"content": _text(result)})
    yield chunk({}, "stop", **({"council": _totals(result)["council"]} if usage_apart else _totals(result)))
    await _mark_delivered(run_id, manager)
    yield (chunk(None, **_totals(result)) if usage_apart else "") + "data: [DONE]\n\n"


async def _outcome(run_id: str, manager: RunManager) -> tuple[int, Result | dict[str, Any]]:
    """The result, or an error's body."""
    try:
        result = stored_result(await manager.store.load(run_id))
    except CouncilError as error:
        return 503, error_body("/v1/", 503, str(error))
    if result.status in ANSWERED:
        return 200, result
    code = 402 if met_its_cap(result.error) else 502
    message = f"Run {run_id} is {result.status}. {result.error or ''} The same request goes on from what was paid for."
    return code, error_body("/v1/", code, message)


def _text(result: Result) -> str:
    said = dict(result)
    notes = common.messages(result, *common.BEFORE_THE_ANSWER)
    if result.status == "degraded":
        notes.append(
            "This answer is degraded. " + " ".join(each.message for each in result.disclosures if each.degrades)
        )
    answer = (
        said.get("recommendation")
        or said.get("answer")
        or result.headline
        or to_markdown(own_part(result, installed().get(result.protocol)))
    )
    return "\n\n".join([*(f"> {' '.join(note.split())}" for note in notes), answer])


def _totals(result: Result) -> dict[str, Any]:
    read, written = result.usage.input_tokens, result.usage.output_tokens
    confidence = dict(result).get("confidence") or dict(result).get("probability")
    return {
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
        "council": {
            "run_id": result.run_id,
            "status": result.status,
            "confidence": confidence,
            "cost_usd": result.usage.cost_usd,
        },
    }
