"""What an adapter must do: turn one request into one reply, or into a classified error."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, runtime_checkable

MAX_REPLY_BYTES = 4_000_000

Stop = Literal["complete", "truncated", "refused", "invalid"]
"""How a reply ended. Only `complete` is parsed; `invalid` is any other abnormal end."""

Fault = Literal[
    "transient",  # 5xx, a dropped or idle connection, or a 200 that holds no reply: retried
    "busy",  # 503 or 529: retried, with fewer calls at once
    "rate_limit",  # a 429 that passes with time: retried, at a lower rate
    "timeout",  # the deadline of a whole call: retried once
    "credit",  # out of money: the provider is not tried again until a resume
    "auth",  # a wrong or missing key: the same
    "no_model",  # an unknown or retired model id: the model is not tried again until a resume
    "no_access",  # a model that this key may not use, or has no quota for: the same
    "setup",  # replies that no call can use until a setting is changed: the run stops
    "queue_full",  # a provider's batch holds more tokens than the account may queue: it is split
    "too_long",  # the prompt does not fit the model's context
    "rejected",  # any other request that the provider will never take
]


@dataclass(frozen=True, slots=True, kw_only=True)
class Endpoint:
    """Where an adapter sends its requests. It is built as `Adapter(endpoint)`."""

    name: str
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    official: bool = False
    """The vendor's own API: the only place where its organisation ids and custom headers may go."""
    idle_timeout: float = 300
    stream: bool = True
    structured_output: Literal["json_schema", "json_object", "none"] = "json_schema"
    output_cap_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    prompt_cache: bool = False
    """Whether the server understands its wire format's cache breakpoints."""
    extra_body: Mapping[str, Any] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    query: Mapping[str, str] = field(default_factory=dict)
    stream_usage: bool = True
    region: str | None = None
    project: str | None = None
    command: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The command's variables."""
    output: str = "text"


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["user", "assistant"]
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    model: str
    """The model's id at its provider, without our `provider/` prefix."""
    role: str
    """The seat's role, which also names the schema."""
    system: str
    shared: str
    """What all the round's seats read. It opens the first user message, so that it can be cached."""
    messages: tuple[Message, ...]
    """The seat's own task, then any later turns. The first and the last are the user's."""
    schema: Mapping[str, Any]
    max_output_tokens: int
    effort: str | None = None
    temperature: float | None = None
    extra_body: Mapping[str, Any] = field(default_factory=dict)
    """The model's own, which is laid over the endpoint's."""
    cache: bool = False
    """Whether a cache breakpoint after `shared` would save money."""
    reused: bool = False
    """Whether other runs have the same `shared`."""
    seed: int = 0
    """For models sampled in process. It is not sent to servers."""
    started: Callable[[], object] = field(default=lambda: None, repr=False, compare=False)
    """Call it when the reply begins: that releases the seats that wait for the prompt cache."""

    @property
    def turns(self) -> tuple[Message, ...]:
        """The messages with `shared` joined to the first, for a server that takes plain strings."""
        first, *rest = self.messages
        return (Message("user", "\n\n".join(filter(None, [self.shared, first.text]))), *rest)

    @property
    def parts(self) -> tuple[str, ...]:
        return (self.system, *filter(None, [self.shared]), *(turn.text for turn in self.messages))

    @property
    def text(self) -> str:
        """The whole prompt as one text."""
        return "\n\n".join(self.parts)


@dataclass(frozen=True, slots=True, kw_only=True)
class Tokens:
    input: int = 0
    """All input, with the cached and the cache-written part."""
    output: int = 0
    """All output, with reasoning."""
    cached: int = 0
    cache_written: int = 0


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    """The answer alone, without thinking blocks or reasoning fields. It may be empty."""
    stop: Stop = "complete"
    tokens: Tokens | None = None
    """None where the server did not report them."""
    detail: str = ""
    """The provider's own words for an abnormal end."""
    cost_usd: float | None = None
    """What the provider says that it cost. It is used where the model has no price."""


class ProviderError(Exception):
    """A call that brought no reply. The message holds the provider's own words."""

    def __init__(
        self,
        fault: Fault,
        message: str,
        *,
        retry_after: float | None = None,
        maybe_billed: bool = False,
        tokens: Tokens | None = None,
    ) -> None:
        super().__init__(message)
        self.fault: Fault = fault
        self.retry_after = retry_after
        # True where the model may have run: the call then stays charged at its worst case.
        self.maybe_billed = maybe_billed
        self.tokens = tokens


class Provider(Protocol):
    """An adapter. It may also have `async def aclose()`, and the methods below."""

    async def complete(self, request: Request) -> Reply: ...


@runtime_checkable
class ListsModels(Protocol):
    async def models(self) -> Sequence[str]:
        """The ids that the endpoint serves now. It costs nothing, and raises `ProviderError`."""


@runtime_checkable
class LoadsModels(Protocol):
    async def load(self, model: str) -> None:
        """Get a model ready before a run begins, or raise `ProviderError`."""


@runtime_checkable
class TakesBatches(Protocol):
    """A provider's batch API. Each method may raise `ProviderError`, and none retries."""

    async def submit(self, tag: str, requests: Mapping[str, Request]) -> str:
        """Hand in one model's requests by their ids, and return the provider's id for the batch."""

    async def candidates(self, tag: str, size: int, since: float) -> Sequence[str]:
        """The ids of batches that a `submit` may have created, when its response was lost."""

    async def has_ended(self, batch: str) -> bool: ...

    def results(self, batch: str) -> AsyncIterator[tuple[str, Reply | ProviderError]]: ...
