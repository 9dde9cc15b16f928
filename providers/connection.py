"""What both adapters do with their SDK's client: set it up safely, send, and classify failures.

Bodies go through the SDKs' `post` as bytes and come back as raw responses. Their typed methods
check nothing that we need, and build a model for every event of a stream.
"""

import importlib
import ipaddress
import json
import os
import re
import ssl
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import cache
from typing import Any

import aiohttp
import anyio
import httpx2
from pydantic_core import PydanticSerializationError, to_json

from orchestrator.engine.calls.provider import Endpoint, ProviderError
from orchestrator.errors import InputError

from .faults import body_error, is_error, page_text, status_error
from .reading import BROKEN, Assembly, Failures, read_body, read_up_to
from .wire import Json, as_object, as_text, parse, quote

PLACEHOLDER_KEY = "no-key"
CONNECT_SECONDS = 10.0
LISTING_SECONDS = 30.0
MAX_ERROR_BYTES = 64_000
MAX_LISTING_BYTES = 32_000_000

# The budget and the record rest on these, so `extra_body` may not change them.
_OWN_FIELDS = {"model", "system", "messages", "stream", "max_tokens", "max_completion_tokens", "n"}
_NEVER_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL)


class Connection:
    """One SDK client. Both SDKs share a generator, so their clients take the same calls."""

    def __init__(
        self,
        endpoint: Endpoint,
        *,
        sdk: Any,
        client: Callable[..., Any],
        default_url: str,
        headers: Mapping[str, str],
        headers_variable: str,
        account_headers: tuple[str, ...] = (),
    ) -> None:
        if taken := sorted(_OWN_FIELDS & endpoint.extra_body.keys()):
            raise InputError(
                f"provider {endpoint.name}: extra_body may not set {', '.join(taken)}. Remove it from there."
            )
        # The SDKs would import these in the first call, while every other seat waits.
        anyio.get_available_backends()
        importlib.import_module("concurrent.futures.thread")
        url = _address(endpoint, default_url)
        key = (endpoint.api_key or "").strip()
        self._endpoint = endpoint
        self._host = url.netloc.decode()
        self._key_problem = _key_problem(key, official=endpoint.official)
        self._failures: Failures = (sdk.APIError, *BROKEN)
        key = PLACEHOLDER_KEY if self._key_problem else key or PLACEHOLDER_KEY

        own = {"authorization": f"Bearer {key}", "content-type": "application/json", **headers}
        ambient = [] if endpoint.official else [*account_headers, *_header_names(headers_variable)]
        # The SDKs match these names by exact case, so each is overridden as it was spelled.
        overrides = {name: own.get(name.lower(), sdk.omit) for name in ambient}
        self._http: httpx2.AsyncClient = sdk.DefaultAioHttpClient(
            follow_redirects=False,
            verify=_trust(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")),
            trust_env=not _is_this_machine(url.host),  # A proxy cannot reach our loopback.
            # The engine limits calls. Idle connections go before the 5 s at which many servers cut them.
            limits=httpx2.Limits(max_connections=0, keepalive_expiry=4),
            event_hooks={"response": [_raise_for_status]},
        )
        self._client = client(
            api_key=key,
            base_url=url,
            max_retries=0,
            default_headers=overrides | {"authorization": own["authorization"]},
            # A reply that is not streamed is silent until it is whole: only the engine's deadline applies.
            timeout=httpx2.Timeout(
                None, connect=CONNECT_SECONDS, read=endpoint.idle_timeout if endpoint.stream else None
            ),
            http_client=self._http,
        )
        self._first: httpx2.Request | None = None

    async def post(self, path: str, body: Json, *, assembly: Assembly, started: Callable[[], object]) -> Json | None:
        """The reply's body, or None where it is too large."""
        if self._endpoint.stream:
            body = body | {"stream": True}
        async with self._response(self._complete, path, assembly=assembly, content=encoded(body)) as response:
            return await read_body(response, assembly, started=started, failures=self._failures)

    async def listing(self, path: str, **params: str) -> Json:
        """A page of a list, with its items under `data`."""
        options = {"params": params, "timeout": min(self._endpoint.idle_timeout, LISTING_SECONDS)}
        async with self._response(self._client.get, path, options=options) as response:
            data = await read_up_to(response.aiter_bytes(), MAX_LISTING_BYTES)
        body = parse(data)
        page = {"data": body} if isinstance(body, list) else as_object(body)
        if is_error(page):
            error = body_error(page)
            raise ProviderError(error.fault, str(error))
        if "data" not in page or not isinstance(page["data"], list | None):
            raise ProviderError("transient", f"{self._host} sent no list of models: {quote(page_text(data))}")
        return page | {"data": [item for item in page["data"] or [] if isinstance(item, dict)]}

    async def json(self, path: str, body: Json | None = None) -> Json:
        """An object, got or, with a body, posted for."""
        sent = {} if body is None else {"content": encoded(body)}
        return await self._object(self._client.get if body is None else self._client.post, path, **sent)

    async def upload(self, path: str, fields: Json, name: str, data: bytes) -> Json:
        options = {"headers": {"Content-Type": "multipart/form-data"}}
        return await self._object(self._client.post, path, body=fields, files=[("file", (name, data))], options=options)

    async def lines(self, path: str) -> AsyncIterator[Json]:
        """The objects of a JSON Lines file. Only a line feed ends a line, since a reply may hold other breaks."""
        async with self._response(self._client.get, path) as response:
            pending = b""
            async for chunk in response.aiter_bytes():
                *whole, pending = (pending + chunk).split(b"\n")
                for line in filter(bytes.strip, whole):
                    yield self._whole(line)
            if pending.strip():
                yield self._whole(pending)

    async def _complete(self, path: str, *, content: bytes, **arguments: Any) -> httpx2.Response:
        """The SDK builds the first request. Later ones differ only in their body, and are copied at half the cost."""
        if (first := self._first) is None:
            response: httpx2.Response = await self._client.post(path, content=content, **arguments)
            # A request that carries an id of its own cannot be a pattern.
            if not any("idempotency" in name or "trace" in name for name in response.request.headers):
                self._first = response.request
            return response
        request = httpx2.Request(
            "POST", first.url, headers=first.headers, stream=httpx2.ByteStream(content), extensions=first.extensions
        )
        request.headers["content-length"] = str(len(content))
        request.read()
        return await self._http.send(request, stream=True)

    async def _object(self, method: Callable[..., Any], path: str, **arguments: Any) -> Json:
        async with self._response(method, path, **arguments) as response:
            return self._whole(await read_up_to(response.aiter_bytes(), MAX_LISTING_BYTES))

    def _whole(self, data: bytes) -> Json:
        if not isinstance(body := parse(data), dict):
            raise ProviderError("transient", f"{self._host} sent no JSON object: {quote(page_text(data))}")
        return body

    async def aclose(self) -> None:
        await self._client.close()

    @asynccontextmanager
    async def _response(
        self, method: Callable[..., Any], path: str, *, assembly: Assembly | None = None, **arguments: Any
    ) -> AsyncIterator[httpx2.Response]:
        if self._key_problem:
            raise ProviderError("auth", f"provider {self._endpoint.name}: {self._key_problem}")
        try:
            response = await method(path, cast_to=httpx2.Response, stream=True, **arguments)
            try:
                yield response
            finally:
                if not response.is_closed:
                    with anyio.CancelScope(shield=True):
                        await response.aclose()
        except self._failures as error:
            raise self._classify(error, assembly) from None

    def _classify(self, error: Exception, assembly: Assembly | None) -> ProviderError:
        causes = list(_causes(error))
        for cause in causes:
            if isinstance(cause, ProviderError):
                return cause
        for cause in causes:
            if isinstance(cause, aiohttp.ClientHttpProxyError):
                # Its own text shows the proxy's address, which may hold a password.
                return ProviderError("transient", f"the proxy answered {cause.status} for {self._host}")
            if isinstance(cause, aiohttp.ClientConnectorCertificateError):
                return ProviderError(
                    "rejected",
                    f"the certificate of {self._host} is not trusted: {quote(str(cause.certificate_error))}. "
                    "For a private authority, set $SSL_CERT_FILE to its PEM file",
                )
            if isinstance(cause, _NEVER_SENT):
                return ProviderError("transient", f"cannot connect to {self._host}: {quote(str(cause))}")
        if any(isinstance(cause, aiohttp.SocketTimeoutError) for cause in causes):
            message = f"{self._host} sent nothing for too long (see idle_timeout)"
        else:
            message = f"the connection to {self._host} broke: {quote(str(causes[-1]) or repr(causes[-1]))}"
        if assembly is None:
            return ProviderError("transient", message)
        return ProviderError("transient", message, maybe_billed=True, tokens=assembly.tokens())


def encoded(body: Json) -> bytes:
    try:
        return to_json(body, fallback=_plain)
    except PydanticSerializationError:  # half of a surrogate pair, which only an escape can carry
        return json.dumps(body, separators=(",", ":"), default=_plain).encode()


def named(body: Json) -> str:
    """An object's id, fit to stand in a path."""
    if not re.fullmatch(r"[\w-]+", name := as_text(body.get("id"))):
        raise ProviderError("transient", f"the server's answer holds no id: {quote(json.dumps(body))}")
    return name


@cache
def _trust(file: str | None, folder: str | None) -> ssl.SSLContext:
    """Loading the certificates is slow, so all providers share them until the variables change."""
    if not (file or folder):
        return httpx2.create_ssl_context()
    try:
        return ssl.create_default_context(cafile=file) if file else ssl.create_default_context(capath=folder)
    except OSError as error:
        raise InputError(
            f"${'SSL_CERT_FILE' if file else 'SSL_CERT_DIR'}: no certificates can be read from {file or folder} "
            f"({error}). Point it at certificates in PEM form, or unset it."
        ) from None


async def _raise_for_status(response: httpx2.Response) -> None:
    """Classify an error before the SDK does: it reads without bound, and loses the status of a cut body."""
    if response.is_success:
        return
    body = b""
    with suppress(*BROKEN):
        body = await read_up_to(response.aiter_bytes(), MAX_ERROR_BYTES)
    raise status_error(response.status_code, body, response.headers)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _plain(value: object) -> object:
    """Frozen mappings as objects, and the dates that TOML and YAML make as text."""
    return dict(value) if isinstance(value, Mapping) else str(value)


def _address(endpoint: Endpoint, default: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL):
        url = httpx2.URL(endpoint.base_url or default)
        if url.scheme in ("http", "https") and url.host and "%" not in url.host:
            return url
    raise InputError(f"provider {endpoint.name}: base_url is not a web address. Write it like {default}")


def _key_problem(key: str, *, official: bool) -> str | None:
    if official and not key:
        return "no API key is set"
    if not (key.isascii() and key.isprintable()):
        return "the API key holds a character that no key has; copy it again"
    return None


def _header_names(variable: str) -> list[str]:
    lines = os.environ.get(variable, "").split("\n")
    return [line.partition(":")[0].strip() for line in lines if ":" in line]


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified
