"""The base of both adapters: set up an SDK's client safely, send through it, and classify failures.

The SDK builds and sends every request, so a client's URL rewriting, signing and token refresh apply to each.
We call the client's `get` and `post`, because its typed methods spend CPU on a model for every event of a stream.
"""

import importlib
import math
import os
import ssl
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import cache, partial
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
import anyio
import httpx2

from orchestrator.engine.calls.machine import is_loopback
from orchestrator.engine.calls.provider import MAX_REPLY_BYTES, Endpoint, ProviderError, Reply, Request
from orchestrator.errors import InputError

from .faults import is_error, page_text, status_error, unbilled_error
from .reading import Assembly, Failures, read_body, read_up_to
from .wire import Json, as_object, as_plain_json, as_text, check_extras, first, parse, quote

PLACEHOLDER_KEY = "no-key"
CONNECT_SECONDS = 10.0
LISTING_SECONDS = 30.0
MAX_ERROR_BYTES = 64_000
MAX_LISTING_BYTES = 32_000_000

_SPELLINGS = {"authorization": "Authorization", "x-api-key": "X-Api-Key"}
_NEVER_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL)
# The SDKs' aiohttp transport translates only some of aiohttp's errors.
_BROKEN = (httpx2.HTTPError, aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)


class SdkProvider(ABC):
    """An adapter that sends through one SDK client. The clients of both SDKs take the same calls."""

    sdk: Any
    default_url: str
    signs_in = False  # A cloud's client finds its own address and credentials where it is given none.
    sign_in_errors: Failures = ()
    headers_variable: str  # The environment variable from which the SDK reads extra headers.
    account_headers: tuple[str, ...] = ()  # Headers that the SDK fills from other environment variables.
    required_headers: Mapping[str, str] = {}
    build_body: Callable[[Endpoint, Request], Json]
    read_reply: Callable[[Json], Reply]

    def __init__(self, endpoint: Endpoint) -> None:
        check_extras(endpoint.extra_body, f"provider {endpoint.name}")
        # Import these now. Otherwise the SDKs import them during the first call, which blocks all other calls.
        anyio.get_available_backends()
        importlib.import_module("concurrent.futures.thread")
        url = _address(endpoint, self.default_url) if endpoint.base_url or not self.signs_in else None
        direct = url is not None and _is_this_machine(url.host)  # A proxy cannot reach our loopback.
        if not direct:
            _refuse_socks(url or httpx2.URL(self.default_url))
        key = (endpoint.api_key or "").strip()
        self._endpoint = endpoint
        self._key_problem = _key_problem(key, official=endpoint.official)
        self._failures: Failures = (self.sdk.APIError, *_BROKEN, *self.sign_in_errors)
        key = PLACEHOLDER_KEY if self._key_problem else key or ("" if self.signs_in else PLACEHOLDER_KEY)
        http_client = self.sdk.DefaultAioHttpClient(
            follow_redirects=False,
            verify=_trust(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")),
            trust_env=not direct,
            # No cap, because the engine limits calls. Many servers cut an idle connection at 5 s, so close it sooner.
            limits=httpx2.Limits(max_connections=0, keepalive_expiry=4),
            event_hooks={"response": [_raise_for_status]},
        )
        self._client = self.create_client(
            api_key=key or None,
            base_url=url,
            max_retries=0,
            default_headers=self._header_overrides(key),
            default_query=dict(endpoint.query) or None,
            # Without streaming, nothing arrives until the reply is done, so only the engine's deadline applies.
            timeout=httpx2.Timeout(
                None, connect=CONNECT_SECONDS, read=endpoint.idle_timeout if endpoint.stream else None
            ),
            http_client=http_client,
        )
        self._host = self._client.base_url.netloc.decode()

    @abstractmethod
    def create_client(self, **options: Any) -> Any:
        """Construct the SDK's client."""

    async def aclose(self) -> None:
        await self._client.close()

    def _header_overrides(self, key: str) -> Json:
        """Keep headers from the environment away from other hosts, and never let one replace the key."""
        lines = os.environ.get(self.headers_variable, "").split("\n")
        names = [*self.account_headers, *(line.partition(":")[0].strip() for line in lines if ":" in line)]
        if self._endpoint.official:
            names = [name for name in names if name.lower() == "authorization"]
        own = {"content-type": "application/json", **self.required_headers}
        own |= {} if self.signs_in else {"authorization": f"Bearer {key}"}
        given = {name.lower(): value for name, value in self._endpoint.headers.items()}
        # The SDKs match these names by exact case, so each is overridden as it was spelled.
        names += [_SPELLINGS.get(name, name) for name in given]
        return {name: (own | given).get(name.lower(), self.sdk.omit) for name in names}

    async def _complete(self, path: str, body: Json, assembly: Assembly, started: Callable[[], object]) -> Reply:
        if self._endpoint.stream:
            body = body | {"stream": True}
        async with self._response(path, body, assembly=assembly) as response:
            answer = await read_body(response, assembly, started=started, failures=self._failures)
        if answer is None:
            return Reply("", "invalid", detail=f"the reply passed {MAX_REPLY_BYTES:,} bytes, so reading stopped")
        return self.read_reply(answer)

    async def _listed(self, path: str, cursor: str, *, limit: int, max_pages: float = math.inf) -> AsyncIterator[Json]:
        """The items of a paged list. `cursor` is the query parameter that takes the last id of the page before."""
        position: dict[str, str] = {}
        while max_pages > 0:
            page = await self._page(path, limit=str(limit), **position)
            for item in page["data"]:
                yield item
            last = as_text(page.get("last_id") or first(page["data"][-1:]).get("id"))
            if not page.get("has_more") or not last or last == position.get(cursor):
                return
            position, max_pages = {cursor: last}, max_pages - 1

    async def _page(self, path: str, **params: str) -> Json:
        """One page of a list, with its items under `data`."""
        options = {"params": params, "timeout": min(self._endpoint.idle_timeout, LISTING_SECONDS)}
        async with self._response(path, options=options) as response:
            data = await read_up_to(response.aiter_bytes(), MAX_LISTING_BYTES)
        body = parse(data)
        page = {"data": body} if isinstance(body, list) else as_object(body)
        if is_error(page):
            raise unbilled_error(page)
        if "data" not in page or not isinstance(page["data"], list | None):
            raise ProviderError("transient", f"{self._host} sent no list of models: {quote(page_text(data))}")
        return page | {"data": [item for item in page["data"] or [] if isinstance(item, dict)]}

    async def _json(self, path: str, body: Json | None = None, **arguments: Any) -> Json:
        """Send a request whose answer is one JSON object."""
        async with self._response(path, body, **arguments) as response:
            return self._object(await read_up_to(response.aiter_bytes(), MAX_LISTING_BYTES))

    async def _lines(self, path: str) -> AsyncIterator[Json]:
        """The objects of a JSON Lines file. httpx2's `aiter_lines` would also split at a U+2028 inside a reply."""
        async with self._response(path) as response:
            pending = b""
            async for chunk in response.aiter_bytes():
                *whole, pending = (pending + chunk).split(b"\n")
                for line in filter(bytes.strip, whole):
                    yield self._object(line)
            if pending.strip():
                yield self._object(pending)

    def _object(self, data: bytes) -> Json:
        if not isinstance(body := parse(data), dict):
            raise ProviderError("transient", f"{self._host} sent no JSON object: {quote(page_text(data))}")
        return body

    @asynccontextmanager
    async def _response(
        self, path: str, body: Json | None = None, *, assembly: Assembly | None = None, **arguments: Any
    ) -> AsyncIterator[httpx2.Response]:
        """Send a GET, or a POST if there is a body, and yield the response before its body is read."""
        if self._key_problem:
            raise ProviderError("auth", f"provider {self._endpoint.name}: {self._key_problem}")
        # Cloud clients read the model from the body, so it must be a dict.
        send = self._client.get if body is None else partial(self._client.post, body=as_plain_json(body))
        try:
            response = await send(path, cast_to=httpx2.Response, stream=True, **arguments)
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
            if isinstance(cause, self.sign_in_errors):
                return ProviderError("auth", f"signing in failed: {quote(str(cause))}")
        for cause in causes:
            if isinstance(cause, aiohttp.ClientHttpProxyError):
                # The error's own text shows the proxy's address, which may hold a password.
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


@cache
def _trust(file: str | None, folder: str | None) -> ssl.SSLContext:
    """Loading the certificates is slow, so it is done once for each value of the two variables that httpx2 reads."""
    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        raise InputError(
            f"${'SSL_CERT_FILE' if file else 'SSL_CERT_DIR'}: no certificates can be read from {file or folder} "
            f"({error}). Point it at certificates in PEM form, or unset it."
        ) from None


async def _raise_for_status(response: httpx2.Response) -> None:
    """Raise before the SDK does, because it reads an error's body without limit and loses the status if that fails."""
    if response.is_success:
        return
    body = b""
    with suppress(*_BROKEN):
        body = await read_up_to(response.aiter_bytes(), MAX_ERROR_BYTES)
    raise status_error(response.status_code, body, response.headers)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _address(endpoint: Endpoint, default: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL):
        url = httpx2.URL(endpoint.base_url or default)
        if url.scheme in ("http", "https") and url.host and "%" not in url.host:
            return url
    raise InputError(f"provider {endpoint.name}: base_url is not a web address. Write it like {default}")


def _refuse_socks(url: httpx2.URL) -> None:
    proxies = getproxies()
    scheme = url.scheme if url.scheme in proxies else "all"
    if proxies.get(scheme, "").lower().startswith("socks") and not proxy_bypass(url.host):
        raise InputError(
            f"${scheme.upper()}_PROXY names a SOCKS proxy, which cannot be used. "
            "Set $HTTPS_PROXY to an HTTP proxy and unset it, or put the provider's host in $NO_PROXY."
        )


def _key_problem(key: str, *, official: bool) -> str | None:
    if official and not key:
        return "no API key is set"
    if not (key.isascii() and key.isprintable()):
        return "the API key holds a character that no key has; copy it again"
    return None


def _is_this_machine(host: str) -> bool:
    return is_loopback(host) or host.endswith(".localhost") or host in ("0.0.0.0", "::")
