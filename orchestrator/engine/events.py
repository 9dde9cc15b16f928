"""What a run reports as it goes: to the `orchestrator` logger, and to a listener."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import structlog

from . import traces

LOGGER = logging.getLogger("orchestrator")

_log = structlog.wrap_logger(
    LOGGER,
    processors=[
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.stdlib.render_to_log_kwargs,
    ],
)


@dataclass(frozen=True, slots=True)
class Event:
    name: str
    run: str
    round: str | None = None
    seat: str | None = None
    model: str | None = None
    attempt: int | None = None
    detail: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    seconds: float | None = None


Listener = Callable[[Event], object]


@dataclass(frozen=True, slots=True)
class Events:
    run: str
    listener: Listener | None = None
    is_live: bool = False
    """False in a replay, which is not traced."""

    def emit(self, name: str, **fields: Any) -> None:
        if LOGGER.isEnabledFor(logging.INFO):
            _log.info(name, run=self.run, **fields)
        if self.is_live:
            traces.hear(name, self.run, fields)
        if self.listener:
            try:
                self.listener(Event(name, self.run, **fields))
            except Exception:
                _log.exception("listener.failed", run=self.run)  # a broken display must not end a paid run
