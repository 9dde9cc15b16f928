"""Read the body of a successful response, streamed or not, up to a size limit."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

import anyio
import httpx2

from orchestrator.engine.calls.provider import MAX_REPLY_BYTES, ProviderError, Tokens

from .faults import body_error, is_error, no_reply, page_text
from .wire import Json, parse, quote, size

Failures = tuple[type[Exception], ...]

DRAIN_SECONDS = 0.25
_LONGEST_ERROR = 2000


class Assembly(ABC):
    """Collects a stream's events into the body that the same request would return without streaming."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.size = 0  # Bytes that the model wrote. The events around them are some fifty times as large.
        self.stopped = False  # The stop reason has arrived, so the text is complete.
        self.ended = False  # The stream's last event has arrived.

    def write(self, text: str) -> None:
        if text:
            self.pieces.append(text)
            self.size += size(text)

    @abstractmethod
    def add(self, event: Json) -> None:
        """Take in an event, or raise `ProviderError`."""

    @abstractmethod
    def body(self) -> Json: ...

    @abstractmethod
    def tokens(self) -> Tokens | None:
        """The token counts that the stream has reported so far."""


async def read_up_to(chunks: AsyncIterator[bytes], limit: int, *, start: bytes = b"") -> bytes:
    """Read to the end of the body, or until more than `limit` bytes have arrived."""
    body = bytearray(start)
    while len(body) <= limit and (chunk := await anext(chunks, None)) is not None:
        body += chunk
    return bytes(body)


async def read_body(
    response: httpx2.Response, assembly: Assembly, *, started: Callable[[], object], failures: Failures
) -> Json | None:
    """The reply's body, or None if it is too large.

    Some servers ignore `stream` or send the wrong content type, so the first bytes decide how to read the body.
    """
    chunks = response.aiter_bytes()
    start = b""
    while len(start) < len(b"event:") and (chunk := await anext(chunks, None)) is not None:
        start = (start + chunk).removeprefix(b"\xef\xbb\xbf").lstrip()
    if start.startswith((b"data:", b"event:", b":", b"id:", b"retry:", b"error:")):
        return await _read_stream(_events(response.request, start, chunks), assembly, started, failures)
    data = await read_up_to(chunks, MAX_REPLY_BYTES, start=start)
    if len(data) > MAX_REPLY_BYTES:
        return None
    body = parse(data)
    if not isinstance(body, dict):
        raise no_reply(f"the server's answer is not a JSON object: {quote(page_text(data)) or 'it is empty'}")
    if not is_error(body):
        started()
    return body


def _events(request: httpx2.Request, start: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[httpx2.ServerSentEvent]:
    """Parse with httpx2, because the SDKs' parsers have no size limit and fail on invalid UTF-8."""

    async def content() -> AsyncIterator[bytes]:
        yield start
        tail = b"\n" + start
        async for chunk in rest:
            yield chunk
            tail = tail[-_LONGEST_ERROR:] + chunk
        yield b"\n\n"  # Some servers leave the last event unterminated.
        # llama.cpp ends a failed stream with an `error:` line, which the standard tells a parser to drop.
        if b"\nerror:" in tail:
            yield b"event: error\ndata:" + tail.rpartition(b"\nerror:")[2].partition(b"\n")[0] + b"\n\n"

    labelled = httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=content(), request=request)
    return aiter(httpx2.EventSource(labelled, max_event_size=MAX_REPLY_BYTES))


async def _read_stream(
    events: AsyncIterator[httpx2.ServerSentEvent], assembly: Assembly, started: Callable[[], object], failures: Failures
) -> Json | None:
    begun = False
    try:
        async for event in events:
            if event.event == "ping" or not (data := event.data.strip()):
                continue
            if data == "[DONE]":
                assembly.ended = True
                if assembly.stopped:
                    break
                continue  # An error may still follow.
            was_stopped = assembly.stopped
            try:
                assembly.add(_payload(event.event, data, assembly))
            except ProviderError:
                if not was_stopped:
                    raise
                break
            if not begun:
                begun = True
                started()
            if assembly.size > MAX_REPLY_BYTES:
                return None
            if assembly.ended:
                break
    except httpx2.SSEError:  # One event passed the size limit.
        return None
    except failures:
        # A complete reply has been paid for, so keep it even if the events after it are lost.
        if not (assembly.stopped or assembly.ended):
            raise
    if not (assembly.stopped or assembly.ended):
        raise no_reply("the reply ended without a stop reason", tokens=assembly.tokens())
    # The connection can be reused only if the response is read to its end.
    with anyio.move_on_after(DRAIN_SECONDS), suppress(*failures):
        async for _ in events:
            pass
    return assembly.body()


def _payload(name: str, data: str, assembly: Assembly) -> Json:
    """An event's JSON object. An error event or a broken one raises `ProviderError`."""
    event = parse(data.encode())
    if not isinstance(event, dict):
        if name != "error":
            raise no_reply(f"the stream holds a broken event: {quote(data)}", tokens=assembly.tokens())
        event = {"error": data}
    if name == "error" or is_error(event):
        with suppress(ProviderError):
            assembly.add(event)  # An error event may still report token counts.
        raise body_error(event, tokens=assembly.tokens())
    return event
