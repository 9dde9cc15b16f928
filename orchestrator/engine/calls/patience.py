"""Letting calls in flight outlast a cancel, since they are paid for either way."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import anyio


class Patience:
    """Under one, a cancel begins no new call, and waits for those in flight until `run_out`."""

    def __init__(self) -> None:
        self._scopes: set[anyio.CancelScope] = set()
        self.is_out = False

    @property
    def in_flight(self) -> int:
        return len(self._scopes)

    def run_out(self) -> None:
        self.is_out = True
        for scope in self._scopes:
            scope.shield = False

    @contextmanager
    def shielding(self) -> Iterator[None]:
        with anyio.CancelScope(shield=not self.is_out) as scope:
            self._scopes.add(scope)
            try:
                yield
            finally:
                self._scopes.remove(scope)


PATIENCE: ContextVar[Patience | None] = ContextVar("patience", default=None)
