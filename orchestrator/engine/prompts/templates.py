"""The prompt templates: ours, with a user's overrides laid over them."""

import tomllib
from collections.abc import Mapping
from functools import cache, cached_property, lru_cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

from jinja2 import DictLoader, StrictUndefined, TemplateError, TemplateSyntaxError, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from pydantic_core import to_json

from ...errors import InputError
from ...formats.text import read_text
from .quoting import fence

SUFFIX = ".jinja"
GRAMMAR = "small_models.toml"


@pass_context
def _quoted(context: Context, value: object) -> str:
    text = value if isinstance(value, str) else to_json(value, indent=1).decode()
    return fence(text, context["seed"])


def _literal(value: object) -> str:
    """An id or name as one line of JSON, so that it cannot start a line of its own."""
    return to_json(value).decode()


@cache
def _built_in() -> dict[str, str]:
    found = [item for item in files("orchestrator.prompts").iterdir() if item.name.endswith((SUFFIX, GRAMMAR))]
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


class Prompts:
    def __init__(self, sources: Mapping[str, str]) -> None:
        self.sources = dict(sources)
        self._environment = _environment(frozenset(self.sources.items()))
        self._template = cache(self._environment.get_template)
        self.fixed = lru_cache(maxsize=64)(partial(self.render, seed=""))
        """`render`, for a template that is shown nothing of a run."""

    @classmethod
    def load(cls, folder: Path | None = None, extra: Mapping[str, str] | None = None) -> Self:
        """Our templates, then a protocol's own (`extra`, by role), then those in `folder`."""
        own = {f"{role}.md{SUFFIX}": source for role, source in (extra or {}).items()}
        if folder is not None:
            overrides = {path.name: read_text(path) for path in sorted(folder.glob(f"*{SUFFIX}"))}
            known = sorted({*_built_in(), *own} - {GRAMMAR})
            if not overrides.keys() & known:
                raise InputError(f"{folder}: no prompt to override here. Name one of: {', '.join(known)}.")
            own |= overrides
        prompts = cls(_built_in() | own)
        for name, source in own.items():
            try:
                prompts._environment.parse(source)
            except TemplateSyntaxError as error:
                raise InputError(f"Prompt {name}, line {error.lineno}: {error.message}") from None
        return prompts

    @cached_property
    def grammar(self) -> dict[str, Any]:
        return tomllib.loads(self.sources[GRAMMAR])

    def render(self, name: str, /, *, seed: str, **variables: Any) -> str:
        try:
            return self._template(name + SUFFIX).render(variables, seed=seed).strip()
        except TemplateError as error:
            raise InputError(f"Prompt {name}{SUFFIX}: {type(error).__name__}: {error}") from None
