"""A run's prompts: our templates under a user's overrides, and each protocol's reply shapes and rules version."""

import tomllib
from collections.abc import Mapping, Sequence
from functools import cache, cached_property, lru_cache, partial
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from jinja2 import DictLoader, Environment, StrictUndefined, TemplateError, TemplateSyntaxError, meta, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from pydantic_core import to_json, to_jsonable_python

from ...errors import InputError
from ...formats.text import read_text
from ...settings import preset_names, shipped
from ...settings.config import Lens
from ...values import digest
from ..replies.schemas import schema_text
from .quoting import fence

if TYPE_CHECKING:
    from ..protocol import Protocol

SUFFIX = ".jinja"
GRAMMAR = "small_models.toml"
OPEN_LENSES = "open_lenses.toml"
ENGINE_RULES = 2
"""The version of the engine's own rules for blinding and for quotes. A run keeps the one that it began under."""
PRESET_TEXTS = ("lenses", "rubric")


@pass_context
def _quoted(context: Context, value: object) -> str:
    text = value if isinstance(value, str) else to_json(value, indent=1).decode()
    return fence(text, context["seed"])


def _literal(value: object) -> str:
    """An id or name as one line of JSON, so that it cannot start a line of its own."""
    return to_json(value).decode()


@cache
def _built_in() -> dict[str, str]:
    found = [item for item in files("orchestrator.prompts").iterdir() if item.name.endswith((SUFFIX, ".toml"))]
    return {item.name: item.read_text("utf-8") for item in found}


@lru_cache(maxsize=16)
def _environment(sources: frozenset[tuple[str, str]]) -> ImmutableSandboxedEnvironment:
    # Sandboxed, because `verify` renders the templates of a store that someone else may have made.
    environment = ImmutableSandboxedEnvironment(
        loader=DictLoader(dict(sources)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters.update(quoted=_quoted, literal=_literal)
    return environment


@cache
def _shipped_wording() -> dict[str, str]:
    """Maps the digest of each shipped text to its preset's name, or to "" for a template."""
    presets = {name: shipped(f"presets/{name}") for name in preset_names()}
    named = {digest(preset[key]): name for name, preset in presets.items() for key in PRESET_TEXTS if key in preset}
    return dict.fromkeys(map(digest, _built_in().values()), "") | named


@lru_cache(maxsize=256)
def _includes(source: str) -> frozenset[str | None]:
    """The templates that a source includes. None stands for a name that is only known when it is rendered."""
    return frozenset(meta.find_referenced_templates(Environment().parse(source)))


def _reachable(sources: Mapping[str, str], roles: Sequence[str]) -> list[str]:
    names = {GRAMMAR, OPEN_LENSES} if "member" in roles else {GRAMMAR}
    waiting: list[str | None] = [f"{role}.md{SUFFIX}" for role in (*roles, "system", "packet", "reply", "correction")]
    while waiting:
        if (name := waiting.pop()) is None:
            return sorted(sources)
        if name in sources and name not in names:
            names.add(name)
            waiting += _includes(sources[name])
    return sorted(names)


class Prompts:
    def __init__(self, stored: Mapping[str, Any]) -> None:
        """Read a stored setup. The first release stored only templates, so the rest comes from a shipped file."""
        self.stored = {key: stored[key] for key in ("prompts", "protocols", "wording") if key in stored}
        known = stored if "protocols" in stored else shipped("first_release")
        self.sources: Mapping[str, str] = stored["prompts"]
        self.protocols: Mapping[str, Mapping[str, Any]] = known["protocols"]
        """By name: the `rules` version, the schema of each role's `replies`, and the `templates` that it uses."""
        self.shipped: Mapping[str, str] = known["wording"]
        self._template = cache(_environment(frozenset(self.sources.items())).get_template)
        self.fixed = lru_cache(maxsize=64)(partial(self.render, seed=""))
        """A cached `render`, for templates that use no data of a run."""

    @classmethod
    def load(cls, folder: Path | None = None, protocols: Sequence["Protocol[Any, Any]"] = ()) -> Self:
        """Load the built-in templates, overridden by the protocols' own and then by those in `folder`."""
        own = {f"{role}.md{SUFFIX}": source for each in protocols for role, source in each.prompts.items()}
        if folder is not None:
            overrides = {path.name: read_text(path) for path in sorted(folder.glob(f"*{SUFFIX}"))}
            known = sorted({*_built_in(), *own} - {GRAMMAR, OPEN_LENSES})
            if not overrides.keys() & known:
                raise InputError(f"{folder}: no prompt to override here. Name one of: {', '.join(known)}.")
            own |= overrides
        for name, source in own.items():
            try:
                _includes(source)
            except TemplateSyntaxError as error:
                raise InputError(f"Prompt {name}, line {error.lineno}: {error.message}") from None
        sources, described = _built_in() | own, {}
        for each in protocols:
            looks = ["lookups"] * any("lookups" in reply.model_fields for reply in each.replies.values())
            used = _reachable(sources, [*each.replies, *each.prompts, *looks]) if each.replies else sorted(sources)
            replies = {role: schema_text(reply) for role, reply in each.replies.items()}
            described[each.name] = {"rules": each.rules, "engine": ENGINE_RULES, "replies": replies, "templates": used}
        return cls({"prompts": sources, "protocols": described, "wording": _shipped_wording()})

    def used_by(self, protocol: str) -> object:
        """The data that determines a protocol's prompts. For a setup of the first release, that is every template."""
        if "protocols" not in self.stored:
            return self.sources
        return [self.protocols[protocol], [self.sources[name] for name in self.protocols[protocol]["templates"]]]

    def shared_by_rows(self, items: tuple[Any, ...]) -> str:
        """The evidence that a batch's rows share. No run's seed enters it, so its bytes are the same for all."""
        return self.fixed("shared.md", items=items)

    @cached_property
    def grammar(self) -> dict[str, Any]:
        return tomllib.loads(self.sources[GRAMMAR])

    @cached_property
    def open_lenses(self) -> tuple[Lens, ...]:
        return tuple(Lens(**lens) for lens in tomllib.loads(self.sources.get(OPEN_LENSES, "")).get("lenses", ()))

    def is_general(self, texts: Sequence[Lens | str]) -> bool:
        """Whether these are the default lenses or the default rubric."""
        return self.shipped.get(digest(to_jsonable_python(texts))) == "general"

    def render(self, name: str, /, *, seed: str, **variables: Any) -> str:
        try:
            return self._template(name + SUFFIX).render(variables, seed=seed).strip()
        except TemplateError as error:
            raise InputError(f"Prompt {name}{SUFFIX}: {type(error).__name__}: {error}") from None
