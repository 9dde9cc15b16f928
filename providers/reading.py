"""Read a 200's body, streamed or whole, within bounds."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

import aiohttp
import anyio
import httpx2

from ..engine.provider import MAX_REPLY_BYTES, ProviderError, Reply, Tokens
from .faults import body_error, is_error, no_reply, page_text
from .wire import Json, parse, quote, size

# The SDKs' aiohttp transport translates only some of aiohttp's errors.
BROKEN = (httpx2.HTTPError, aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)
DRAIN_SECONDS = 0.25

OVERSIZED = Reply("", "invalid", detail=f"the reply passed {MAX_REPLY_BYTES:,} bytes, so reading stopped")


class Assembly(ABC):
    """Puts a stream's events together into the body that a plain request would have brought."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        # Only what the model wrote counts: the events around it are some fifty times as large.
        self.size = 0
        self.ended = False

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
        """What is known so far."""

    @abstractmethod
    def stopped(self) -> bool:
        """Whether the stop reason has come."""


async def read_up_to(chunks: AsyncIterator[bytes], limit: int, *, start: bytes = b"") -> bytes:
    """The body, or a beginning longer than `limit`."""
    body = bytearray(start)
    while len(body) <= limit and (chunk := await anext(chunks, None)) is not None:
        body += chunk
    return bytes(body)


async def read_body(
    response: httpx2.Response, assembly: Assembly, started: Callable[[], object]
) -> Json | None:
    """The reply's body, or None where it is too large.

    The first bytes tell a stream from a plain body, since servers ignore `stream` and mislabel both.
    """
    chunks = response.aiter_bytes()
    start = b""
    while len(start) < len(b"event:") and (chunk := await anext(chunks, None)) is not None:
        start = (start + chunk).removeprefix(b"\xef\xbb\xbf").lstrip()
    if start.startswith((b"data:", b"event:", b":", b"id:", b"retry:")):
        return await _read_stream(_events(response, start, chunks), assembly, started)
    data = await read_up_to(chunks, MAX_REPLY_BYTES, start=start)
    if len(data) > MAX_REPLY_BYTES:
        return None
    body = parse(data)
    if not isinstance(body, dict):
        raise no_reply(f"the server's answer is not a JSON object: {quote(page_text(data)) or 'it is empty'}")
    if not is_error(body):
        started()
    return body


def _events(
    response: httpx2.Response, start: bytes, rest: AsyncIterator[bytes]
) -> AsyncIterator[httpx2.ServerSentEvent]:
    async def chunks() -> AsyncIterator[bytes]:
        yield start
        async for chunk in rest:
            yield chunk
        yield b"\n\n"  # Some servers leave the last event unterminated.

    labelled = httpx2.Response(
        200, headers={"content-type": "text/event-stream"}, content=chunks(), request=response.request
    )
    return aiter(httpx2.EventSource(labelled, max_event_size=MAX_REPLY_BYTES))


async def _read_stream(
    events: AsyncIterator[httpx2.ServerSentEvent], assembly: Assembly, started: Callable[[], object]
) -> Json | None:
    begun = False
    try:
        async for sent in events:
            if not sent.data or sent.event == "ping":
                continue
            if sent.data.startswith("[DONE]"):
                break
            assembly.add(_event(sent, assembly))
            if not begun:
                begun = True
                started()
            if assembly.size > MAX_REPLY_BYTES:
                return None
            if assembly.ended:
                break
    except httpx2.SSEError:
        return None
    except BROKEN:
        # A reply that is whole and paid for is kept, even if its last events never come.
        if not assembly.stopped():
            raise
    # Only a response that was read to its end leaves its connection fit for the next call.
    with anyio.move_on_after(DRAIN_SECONDS), suppress(*BROKEN):
        async for _ in events:
            pass
    return assembly.body()


def _event(sent: httpx2.ServerSentEvent, assembly: Assembly) -> Json:
    event = parse(sent.data)
    if sent.event == "error" and not isinstance(event, dict):
        event = {"error": sent.data}
    if not isinstance(event, dict):
        raise no_reply(f"the stream holds a broken event: {quote(sent.data)}", tokens=assembly.tokens())
    if sent.event == "error" or is_error(event):
        with suppress(ProviderError):
            assembly.add(event)  # It may carry the usage.
        raise body_error(event, tokens=assembly.tokens())
    return event
