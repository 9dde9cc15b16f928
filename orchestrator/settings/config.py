"""The shape of a config. It names the variables that hold keys, and never holds a key."""

import re
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, PositiveInt, model_validator

from ..errors import InputError
from ..values import Label, Value
from ..workspace.sandbox import Sandbox
from .shipped import shipped

MAX_SEATS = 64
CLOUDS = ("azure", "bedrock", "vertex")
ENDPOINT_KEYS = (
    *("base_url", "base_url_env", "api_key_env", "headers", "headers_env", "query"),
    *("region", "project", "command", "command_env", "output"),
)
"""A provider's settings that say where a call goes, and with whose credentials."""
SIGNED_IN = (*CLOUDS, "command")
"""The adapters that can act as the user with no key."""

_OLLAMA_PORT = 11434
_CREDENTIAL = re.compile(r"authorization|cookie|(^|[-_])(api[-_]?key|key|token|secret|sig)$", re.IGNORECASE)


def _model_name(name: str) -> str:
    provider, _, model = name.strip().partition("/")
    if not provider or not model or not name.isprintable():
        raise ValueError(f"{name!r} is no model name. Write provider/model, such as ollama/qwen3")
    return name.strip()


def _url(url: str) -> str:
    parts = urlsplit(url)
    if parts.username or parts.password or parts.query:
        raise ValueError("a URL is stored with each run, so it may hold no password or query. Use api_key_env")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("give a whole URL, such as http://127.0.0.1:8000/v1")
    return url


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("give the name of an environment variable, not the key itself")
    return name


def _no_credentials(table: dict[str, str]) -> dict[str, str]:
    if named := [name for name in table if _CREDENTIAL.search(name)]:
        raise ValueError(f"these are stored with each run, so {named[0]} may not be among them. Use headers_env")
    if not all(value.isascii() and value.isprintable() for value in table.values()):
        raise ValueError("a value may hold only printable ASCII")
    return table


ModelName = Annotated[str, AfterValidator(_model_name)]
Header = Annotated[str, Field(pattern=r"^[\w-]+$")]
Place = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9:.-]*$")]
Command = Annotated[
    tuple[str, ...], BeforeValidator(lambda given: shlex.split(given) if isinstance(given, str) else given)
]
Variable = Annotated[str, AfterValidator(_variable)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Tier = Annotated[int, Field(ge=1, le=MAX_SEATS)] | Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_SEATS)]


class ProviderConfig(Value):
    api: str = "openai"
    """The adapter: a name in the entry-point group `orchestrator.providers`."""
    base_url: Annotated[str, AfterValidator(_url)] | None = None
    base_url_env: Variable | None = None
    api_key_env: Variable | None = None
    headers: Annotated[dict[Header, str], AfterValidator(_no_credentials)] = Field(default_factory=dict)
    headers_env: dict[Header, Variable] = Field(default_factory=dict)
    query: Annotated[dict[str, str], AfterValidator(_no_credentials)] = Field(default_factory=dict)
    region: Place | None = None
    project: Place | None = None
    command: Command = ()
    command_env: dict[Variable, str] = Field(default_factory=dict)
    output: Literal["text", "claude-code", "codex", "gemini-cli"] = "text"
    """How what the command prints is read."""
    max_concurrency: PositiveInt = 256
    requests_per_minute: Positive | None = None
    tokens_per_minute: Positive | None = None
    max_output_tokens: PositiveInt = 16_000
    stream: bool = True
    stream_usage: bool = True
    batch_api: bool | None = None
    """None means that the server is asked."""
    usual_context: PositiveInt | None = None
    """The context that the server has unless it is told otherwise."""
    structured_output: Literal["json_schema", "json_object", "none"] = "json_schema"
    output_cap_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    prompt_cache: bool | None = None
    detect_cut_prompts: bool = True
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    price_list: str | None = None
    free: bool = False
    default_models: tuple[tuple[str, ...], ...] = ()
    default_if_alone: bool = False

    @property
    def variables(self) -> tuple[str, ...]:
        """Those that hold its secrets."""
        return (*filter(None, [self.api_key_env]), *self.headers_env.values())

    @property
    def speaks_anthropic(self) -> bool:
        return self.api in ("anthropic", "bedrock", "vertex")


class ModelConfig(Value):
    family: str | None = None
    small: bool | None = None
    """A small model gets compact prompts and a tight grammar."""
    input_price: Amount | None = None
    output_price: Amount | None = None
    cache_read_price: Amount | None = None
    cache_write_price: Amount | None = None
    context_window: PositiveInt | None = None
    max_output_tokens: PositiveInt | None = None
    effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _both_prices(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("give both input_price and output_price")
        return self


class Retry(Value):
    attempts: PositiveInt = 4
    initial_wait: Amount = 0.5
    max_wait: Amount = 300
    idle_timeout: Positive = 300
    timeout: Positive = 1800


class Lens(Value):
    name: Annotated[str, Field(pattern=r"\w")]
    focus: Annotated[str, Field(min_length=1)]


class ToolConfig(Value):
    """An MCP server."""

    command: Command = ()
    url: Annotated[str, AfterValidator(_url)] | None = None
    allow: Annotated[tuple[str, ...], Field(min_length=1)]
    label: Label = "unknown"
    env: tuple[Variable, ...] = ()
    """The variables that the command is given, beside PATH and HOME. Their values are masked in results."""
    token_env: Variable | None = None
    """The variable that holds the URL's bearer token."""
    timeout: Positive = 60

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either command or url")
        return self

    @property
    def variables(self) -> tuple[str, ...]:
        return (*self.env, *filter(None, [self.token_env]))


class InquiryLimits(Value):
    turns: Annotated[int, Field(ge=1, le=20)] = 5
    """The turns of lookups for each investigator."""
    turn_characters: Annotated[int, Field(ge=1000)] = 32_000
    exhibit_characters: Annotated[int, Field(ge=100)] = 48_000
    max_cost: Amount | None = None
    """Turns are taken off until the inquiry's estimate is within it."""


class ChatModel(Value):
    """A protocol that the server offers under a model's name."""

    protocol: str = "council"
    pool: Annotated[tuple[ModelName, ...], Field(max_length=MAX_SEATS)] = ()
    options: dict[str, JsonValue] = Field(default_factory=dict)


class Config(Value):
    pool: Annotated[tuple[ModelName, ...], Field(max_length=MAX_SEATS)] = ()
    chair: ModelName | None = None
    fallbacks: Annotated[tuple[ModelName, ...], Field(max_length=MAX_SEATS)] = ()
    """Models that stand in for one that the key cannot use."""
    chat_models: dict[str, ChatModel] = Field(default_factory=dict)
    preset: str | None = None
    lenses: tuple[Lens, ...] = ()
    rubric: tuple[str, ...] = ()
    members: Annotated[int, Field(ge=3, le=MAX_SEATS)] = 3
    reviewers: Annotated[int, Field(ge=2, le=MAX_SEATS)] = 2
    finders: Annotated[int, Field(ge=1, le=MAX_SEATS)] = 12
    """The most finders that search one tree."""
    tiers: dict[str, Tier] = Field(default_factory=dict)
    nodes: dict[str, Annotated[str, Field(min_length=1)]] = Field(default_factory=dict)
    substitute: bool = True
    max_cost: Amount | None = None
    max_tokens: PositiveInt | None = None
    max_parallel: PositiveInt | None = None
    store: str | None = None
    prompts: Path | None = None
    providers: dict[str, ProviderConfig] = Field(default_factory=dict)
    models: dict[ModelName, ModelConfig] = Field(default_factory=dict)
    retry: Retry = Retry()
    inquiry: InquiryLimits = InquiryLimits()
    tools: dict[Annotated[str, Field(pattern=r"^[\w-]{1,40}$")], ToolConfig] = Field(default_factory=dict)
    sandbox: Sandbox = Sandbox()

    def provider(self, name: str) -> ProviderConfig:
        """A provider's settings: its shipped preset, if it has one, overridden by this config."""
        own = self.providers[name].model_dump(exclude_unset=True) if name in self.providers else {}
        preset = shipped("providers").get(name, {})
        # A cloud's name with an address and no `api` is a server of the user's own, which gets no sign-in.
        if preset.get("api") in SIGNED_IN and own.get("base_url") and "api" not in own:
            preset = {}
        if not preset and urlsplit(own.get("base_url") or "").port == _OLLAMA_PORT:
            preset = {key: shipped("providers")["ollama"][key] for key in ("max_concurrency", "usual_context")}
        return ProviderConfig.model_validate(merge(preset, own))

    def tier(self, name: str) -> tuple[str, ...]:
        """The vertical (speciality) of each skeptic in the tier. They are "" where the tier is only a number."""
        tiers = shipped("review")["tiers"] | self.tiers
        found = tiers.get(name) or next(
            (tier for key, tier in tiers.items() if key.casefold() == name.casefold()), None
        )
        if found is None:
            raise InputError(f"There is no tier {name!r}. Use one of {', '.join(tiers)}, or add it under [tiers].")
        return ("",) * found if isinstance(found, int) else tuple(found)

    def focus(self, node: str) -> str:
        """What a node's critic looks for. For an unknown node, the instruction is made from its name."""
        nodes: dict[str, str] = shipped("review")["nodes"] | self.nodes
        return nodes.get(node, f"Review it as the stage named {node}.")


def merge(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Tables are merged, and any other value is replaced."""
    merged = dict(under)
    if over.get("base_url", under.get("base_url")) != under.get("base_url"):
        # A key belongs to its endpoint, and must not follow the provider's name to another.
        for key in ("api_key_env", "base_url_env", "headers_env"):
            merged.pop(key, None)
    for key, value in over.items():
        # A tool is replaced whole, so that its token cannot follow its name to another server.
        both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict) and "allow" not in value
        merged[key] = merge(merged[key], value) if both_tables else value
    return merged
