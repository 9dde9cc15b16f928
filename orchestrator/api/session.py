"""What many runs of one long-lived program share: the store, connections, and each provider's pace."""

from collections.abc import AsyncIterator, Hashable, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from typing import Unpack, cast

from ..engine.calls.adapters import Adapters
from ..engine.calls.pacing import Pacer
from ..engine.calls.provider import Provider
from ..settings import Config, Settings, load_config
from ..store import Store


class Session:
    """Pass it to a verb as `session=`. Each run keeps a budget of its own."""

    def __init__(self, store: Store, stack: AsyncExitStack) -> None:
        self.store = store
        self.pacers: dict[str, Pacer] = {}
        self._stack = stack
        self._adapters: dict[Hashable, Adapters] = {}

    def adapters(self, config: Config, given: Mapping[str, Provider] | None) -> Adapters:
        # `Adapters` keeps each provider that it is given, so no other object can take one of these ids.
        own = frozenset((name, id(provider)) for name, provider in (given or {}).items())
        key = config.model_dump_json(include={"providers", "retry"}), own
        if key not in self._adapters:
            self._adapters[key] = Adapters(config, given)
            self._stack.push_async_exit(aclosing(self._adapters[key]))
        return self._adapters[key]


@asynccontextmanager
async def open_session(**settings: Unpack[Settings]) -> AsyncIterator[Session]:
    async with Store.open(store_of(settings)) as store, AsyncExitStack() as stack:
        yield Session(store, stack)


@asynccontextmanager
async def session_for(options: Mapping[str, object]) -> AsyncIterator[Session]:
    """The one that was given, or else one for this call alone."""
    if isinstance(given := options.get("session"), Session):
        yield given
    else:
        async with open_session(**cast(Settings, options)) as own:
            yield own


def store_of(settings: Settings) -> str | None:
    # A found config cannot name the store, so it has no say here.
    return load_config(settings, use_found=False).store
