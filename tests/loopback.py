"""A model server on 127.0.0.1 that speaks both wire formats, for tests.

    with Loopback(lambda call: {"answer": "yes"}) as server:
        base_url = server.url("openai")

`respond(call)` runs in the connection's thread and may block. It returns a str, a dict or one of
the values below. If it raises, the client gets a 400 and the `with` block raises the exception.
"""

import json
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit


@dataclass
class Say:
    """A reply. `input_tokens` includes the cached part; an unknown `stop` is sent as it is."""

    text: str | None
    stop: str = "complete"
    thinking: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached: int = 0
    usage: bool = True
    cache_written: int = 0


@dataclass
class Error:
    status: int
    message: str
    code: str | None = None
    type: str | None = None
    headers: dict | None = None


@dataclass
class Raw:
    """A body sent as it is. A list or a generator is sent piece by piece."""

    body: object
    content_type: str
    status: int = 200


@dataclass
class ErrorIn200:
    """An error object as the body, or as an event of the stream."""

    message: str
    code: str | int | None = None
    type: str | None = None


@dataclass
class EarlyEnd:
    """Some text, then a clean end without a stop reason."""

    text: str


class Drop:
    """Close the connection without a word."""


class Hang:
    """Say nothing until the server stops."""


def out_of_credit(call):
    if call.api == "anthropic":
        return Error(400, "Your credit balance is too low to access the API.", type="invalid_request_error")
    return Error(429, "You have no credit left.", code="credit_balance_exhausted", type="insufficient_quota")


@dataclass
class Call:
    api: str
    path: str
    headers: dict
    body: dict
    arrived: float
    port: int
    """The client's port, which tells connections apart."""
    answered: float | None = None
    """When `respond` returned."""

    @property
    def model(self):
        return self.body.get("model")

    @property
    def text(self):
        contents = [self.body.get("system", ""), *(turn["content"] for turn in self.body.get("messages", []))]
        parts = [[{"text": content}] if isinstance(content, str) else content for content in contents]
        return "\n\n".join(part["text"] for group in parts for part in group if part["text"])

    @property
    def schema(self):
        if self.api == "anthropic":
            return self.body.get("output_config", {}).get("format", {}).get("schema")
        return self.body.get("response_format", {}).get("json_schema", {}).get("schema")

    @property
    def max_tokens(self):
        return self.body.get("max_completion_tokens", self.body.get("max_tokens"))


def sse(*events):
    """Server-sent events, one piece of bytes each."""
    return [
        (
            (f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else "")
            + f"data: {event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)}\n\n"
        ).encode(errors="backslashreplace")
        for event in events
    ]


def _pieces(text):
    return [text[start : start + 16] for start in range(0, len(text or ""), 16)]


def _counts(call, say):
    return (
        len(call.text) // 4 if say.input_tokens is None else say.input_tokens,
        len(say.text or "") // 4 if say.output_tokens is None else say.output_tokens,
    )


def _block(kind, text):
    return {"type": kind, kind: text} | ({"signature": ""} if kind == "thinking" else {})


def _anthropic(call, say):
    stop = {"complete": "end_turn", "truncated": "max_tokens", "refused": "refusal"}.get(say.stop, say.stop)
    read, written = _counts(call, say)
    usage = {
        "input_tokens": max(0, read - say.cached - say.cache_written),
        "cache_read_input_tokens": say.cached,
        "cache_creation_input_tokens": say.cache_written,
    }
    blocks = [(kind, text) for kind, text in [("thinking", say.thinking), ("text", say.text)] if text]
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": call.model}

    def counted(**counts):
        return {"usage": counts} if say.usage else {}

    if not call.body.get("stream"):
        content = [_block(kind, text) for kind, text in blocks]
        return message | {"content": content, "stop_reason": stop} | counted(**usage, output_tokens=written)
    opening = message | {"content": [], "stop_reason": None} | counted(**usage, output_tokens=1)
    events = [{"type": "message_start", "message": opening}, {"type": "ping"}]
    for index, (kind, text) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": _block(kind, "")})
        events += [
            {"type": "content_block_delta", "index": index, "delta": {"type": f"{kind}_delta", kind: piece}}
            for piece in _pieces(text)
        ]
        events.append({"type": "content_block_stop", "index": index})
    if stop:
        events.append({"type": "message_delta", "delta": {"stop_reason": stop}} | counted(output_tokens=written))
        events.append({"type": "message_stop"})
    return events


def _openai(call, say):
    stop = {"complete": "stop", "truncated": "length", "refused": "stop"}.get(say.stop, say.stop)
    read, written = _counts(call, say)
    usage = {
        "prompt_tokens": read,
        "completion_tokens": written,
        "total_tokens": read + written,
        "prompt_tokens_details": {"cached_tokens": say.cached, "cache_write_tokens": say.cache_written},
    }
    fields = {"reasoning_content": say.thinking} if say.thinking else {}
    if say.stop == "refused":
        fields |= {"content": None, "refusal": say.text or "I cannot help with that."}
    else:
        fields |= {"content": say.text}
    head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": call.model}
    if not call.body.get("stream"):
        choice = {"index": 0, "message": {"role": "assistant", **fields}, "finish_reason": stop}
        return head | {"choices": [choice]} | ({"usage": usage} if say.usage and stop else {})
    head["object"] = "chat.completion.chunk"
    deltas = [{"role": "assistant"}, *({name: piece} for name in fields for piece in _pieces(fields[name]))]
    events = [head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    if stop:
        events.append(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": stop}]})
        if say.usage and call.body.get("stream_options", {}).get("include_usage"):
            events.append(head | {"choices": [], "usage": usage})
        events.append("[DONE]")
    return events


def _error(call, error):
    if call.api == "openai":
        return {"error": {"message": error.message, "type": error.type, "code": error.code}}
    details = {"details": {"error_code": error.code}} if error.code else {}
    return {
        "type": "error",
        "error": {"type": error.type or "api_error", "message": error.message, **details},
    }


def render(call, answer):
    """The `Raw` response that carries an answer in the call's wire format."""
    if isinstance(answer, Raw):
        return answer
    if isinstance(answer, Error):
        return Raw(json.dumps(_error(call, answer)), "application/json", answer.status)
    if isinstance(answer, ErrorIn200):
        content = [_error(call, answer)] if call.body.get("stream") else _error(call, answer)
    else:
        if isinstance(answer, EarlyEnd):
            answer = Say(answer.text, stop=None)
        elif not isinstance(answer, Say):
            answer = Say(answer if isinstance(answer, str) else json.dumps(answer))
        content = (_anthropic if call.api == "anthropic" else _openai)(call, answer)
    if isinstance(content, list):
        return Raw([b"".join(sse(*content))], "text/event-stream")
    return Raw(json.dumps(content), "application/json")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def call(self):
        length = int(self.headers.get("content-length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionResetError
        headers = {name.lower(): value for name, value in self.headers.items()}
        anthropic = "anthropic-version" in headers and not self.path.endswith("/chat/completions")
        api = "anthropic" if anthropic else "openai"
        return Call(api, self.path, headers, json.loads(body or "{}"), time.monotonic(), self.client_address[1])

    def serve_other(self):
        """Whether the request was for `other`, a function of its method, path, headers and bytes."""
        path = urlsplit(self.path).path
        if not self.server.other or path.endswith(("/v1/messages", "/v1/chat/completions", "/v1/models")):
            return False
        data = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.send(Call("openai", path, {}, {}, 0, 0), self.server.other(self.command, path, self.headers, data))
        return True

    def do_GET(self):
        if self.serve_other():
            return None
        call = self.call()
        self.server.listings.append(call)
        if not urlsplit(self.path).path.endswith("/v1/models"):
            return self.send(call, Error(404, "No such page."))
        models = self.server.models(call) if callable(self.server.models) else self.server.models
        if isinstance(models, list | tuple):
            page = {"object": "list", "data": [{"id": name} for name in models], "has_more": False}
            models = Raw(json.dumps(page), "application/json")
        return self.send(call, models)

    def do_POST(self):
        if self.serve_other():
            return None
        call, server = self.call(), self.server
        if not urlsplit(self.path).path.endswith(("/v1/messages", "/v1/chat/completions")):
            return self.send(call, Error(404, "No such page."))
        with server.lock:
            server.calls.append(call)
            server.in_flight += 1
            server.peak = max(server.peak, server.in_flight)
        try:
            answer = server.respond(call)
        except Exception as error:
            server.failures.append(error)
            answer = Error(400, f"The test's respond() raised {error!r}")
        call.answered = time.monotonic()
        with server.lock:
            server.in_flight -= 1
        return self.send(call, answer)

    def send(self, call, answer):
        if isinstance(answer, Hang):
            self.server.stopped.wait()
        if isinstance(answer, Hang | Drop):
            self.close_connection = True
            return
        raw = render(call, answer)
        self.send_response(raw.status)
        self.send_header("Content-Type", raw.content_type)
        for name, value in (getattr(answer, "headers", None) or {}).items():
            self.send_header(name, str(value))
        if isinstance(raw.body, str | bytes):
            self.send_header("Content-Length", str(len(_bytes(raw.body))))
            self.end_headers()
            self.wfile.write(_bytes(raw.body))
            return
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for piece in raw.body:
            if isinstance(piece, Hang | Drop):
                self.send(call, piece)
                return
            self.wfile.write(b"%x\r\n%s\r\n" % (len(_bytes(piece)), _bytes(piece)))
        self.wfile.write(b"0\r\n\r\n")


def _bytes(body):
    return body.encode() if isinstance(body, str) else body


class Loopback:
    """`models` is what /models lists: ids, an `Error` or a `Raw`, or a function of the call that gives one.

    `calls` holds the completions asked for, and `listings` the requests for /models.
    With a server's `ssl.SSLContext` as `tls`, it speaks HTTPS.
    """

    def __init__(self, respond, *, models=(), tls=None):
        self.tls = tls
        self.other = None
        self.respond = respond
        self.models = models
        self.calls = []
        self.listings = []
        self.failures = []
        self.peak = 0
        self.in_flight = 0
        self.lock = threading.Lock()
        self.stopped = threading.Event()
        self._connections = set()

    def url(self, api):
        scheme = "https" if self.tls else "http"
        return f"{scheme}://127.0.0.1:{self.port}" + {"openai": "/v1", "anthropic": ""}[api]

    def __enter__(self):
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
        self.port = self._listener.getsockname()[1]
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()
        return self

    def __exit__(self, kind, *_):
        self.stopped.set()
        # Closing a listener does not wake accept() on every system; a connection does.
        socket.create_connection(("127.0.0.1", self.port)).close()
        self._acceptor.join()
        self._listener.close()
        for connection in self._connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        if self.failures and kind is None:
            raise self.failures[0]

    def _accept(self):
        while True:
            connection, address = self._listener.accept()
            if self.stopped.is_set():
                connection.close()
                return
            if self.tls:
                connection = self.tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
            self._connections.add(connection)
            threading.Thread(target=self._serve, args=(connection, address), daemon=True).start()

    def _serve(self, connection, address):
        with connection, suppress(OSError):
            _Handler(connection, address, self)
        self._connections.discard(connection)
