"""Read a 200's body, streamed or whole, within bounds."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress

import aiohttp
import anyio
import httpx2

from orchestrator.engine.calls.provider import MAX_REPLY_BYTES, ProviderError, Reply, Tokens

from .faults import body_error, is_error, no_reply, page_text
from .wire import Json, parse, quote, size

Failures = tuple[type[Exception], ...]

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
    response: httpx2.Response, assembly: Assembly, *, started: Callable[[], object], failures: Failures
) -> Json | None:
    """The reply's body, or None where it is too large.

    The first bytes tell a stream from a plain body, since servers ignore `stream` and mislabel both.
    """
    chunks = response.aiter_bytes()
    start = b""
    while len(start) < len(b"event:") and (chunk := await anext(chunks, None)) is not None:
        start = (start + chunk).removeprefix(b"\xef\xbb\xbf").lstrip()
    if start.startswith((b"data:", b"event:", b":", b"id:", b"retry:")):
        return await _read_stream(start, chunks, assembly, started, failures)
    data = await read_up_to(chunks, MAX_REPLY_BYTES, start=start)
    if len(data) > MAX_REPLY_BYTES:
        return None
    body = parse(data)
    if not isinstance(body, dict):
        raise no_reply(f"the server's answer is not a JSON object: {quote(page_text(data)) or 'it is empty'}")
    if not is_error(body):
        started()
    return body


class _Events:
    """Cuts bytes into server-sent events. httpx2's reader decodes line by line, at several times the cost."""

    def __init__(self) -> None:
        self.pending = bytearray()
        self._after_return = False

    def feed(self, chunk: bytes) -> Iterator[tuple[bytes, bytes]]:
        """The name and the data of each event that the chunk completes."""
        if self._after_return:
            chunk = chunk.removeprefix(b"\n")
        self._after_return = chunk.endswith(b"\r")
        searched = max(len(self.pending) - 1, 0)
        self.pending += chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        end = self.pending.rfind(b"\n\n", searched)
        if end < 0:
            return
        blocks = bytes(self.pending[:end]).split(b"\n\n")
        del self.pending[: end + 2]
        for block in blocks:
            name, data = b"", []
            for line in block.split(b"\n"):
                if line.startswith(b"data:"):
                    data.append(line[5:])
                elif line.startswith(b"event:"):
                    name = line[6:].strip()
            if name != b"ping" and (joined := b"\n".join(data).strip()):
                yield name, joined


async def _read_stream(
    start: bytes,
    chunks: AsyncIterator[bytes],
    assembly: Assembly,
    started: Callable[[], object],
    failures: Failures,
) -> Json | None:
    events, begun = _Events(), False
    chunk: bytes | None = start
    while True:
        # Some servers leave the last event unterminated.
        for name, data in events.feed(b"\n\n" if chunk is None else chunk):
            if data == b"[DONE]":
                assembly.ended = True
                break
            assembly.add(_event(name, data, assembly))
            if not begun:
                begun = True
                started()
        if max(assembly.size, len(events.pending)) > MAX_REPLY_BYTES:
            return None
        if chunk is None or assembly.ended:
            break
        try:
            chunk = await anext(chunks, None)
        except failures:
            # A reply that is whole and paid for is kept, even if its last events never come.
            if assembly.stopped():
                return assembly.body()
            raise
    # Only a response that was read to its end leaves its connection fit for the next call.
    with anyio.move_on_after(DRAIN_SECONDS), suppress(*failures):
        async for _ in chunks:
            pass
    return assembly.body()


def _event(name: bytes, data: bytes, assembly: Assembly) -> Json:
    event = parse(data)
    if not isinstance(event, dict):
        words = data.decode(errors="replace")
        if name != b"error":
            raise no_reply(f"the stream holds a broken event: {quote(words)}", tokens=assembly.tokens())
        event = {"error": words}
    if name == b"error" or is_error(event):
        with suppress(ProviderError):
            assembly.add(event)  # It may carry the usage.
        raise body_error(event, tokens=assembly.tokens())
    return event
