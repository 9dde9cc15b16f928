"""A store in PostgreSQL, which several machines share."""

import re
import secrets
from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import Connection, Engine, create_engine, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_random_exponential

from ..errors import InputError, require_extra

T = TypeVar("T")

RETRY_SECONDS = 120
"""How many seconds to keep retrying when the database is unreachable."""
IDLE_SECONDS = 5
"""The server ends a transaction that is idle this long, so that a paused process cannot keep its locks."""

NOW = "CAST(extract(epoch FROM clock_timestamp()) AS DOUBLE PRECISION)"

_SCHEMES = ("postgresql", "postgres", "postgresql+psycopg")
_TOKEN = text(f"INSERT INTO commits VALUES (:token, {NOW}) ON CONFLICT DO NOTHING RETURNING 1")


def is_url(location: str) -> bool:
    return bool(re.match(r"[\w+]+:/|postgres(ql)?:", location)) and not re.match(r"sqlite:///|\w:/", location)


def shown(location: str) -> str:
    """The URL without its password, even where it is malformed."""
    return re.sub(
        r"(?i)(password=)[^&]*", r"\1***", re.sub(r"^([\w+]+:/*[^:@]*):.*@", r"\1:***@", location, flags=re.S)
    )


def connect(location: str) -> Engine:
    try:
        url = make_url(location)
        is_sound = url.drivername in _SCHEMES and "@" not in f"{url.host}{url.database}"
    except (ArgumentError, ValueError):
        is_sound = False
    if not is_sound:
        raise InputError(
            f"--store {shown(location)}: give a file's path, or postgresql://USER:PASSWORD@HOST:PORT/DATABASE. "
            "Write an @, / or : in the password as %40, %2F or %3A."
        )
    require_extra("cluster", "psycopg")
    options = f"{url.query.get('options', '')} -c idle_in_transaction_session_timeout={IDLE_SECONDS}s".strip()
    defaults = {"connect_timeout": "10", "tcp_user_timeout": "30000", "keepalives_idle": "15"}
    query = defaults | dict(url.query) | {"options": options, "client_encoding": "utf8"}
    engine = create_engine(
        url.set(drivername="postgresql+psycopg", query=query), pool_size=3, max_overflow=3, pool_timeout=600
    )
    try:
        engine.connect().close()
    except DBAPIError as error:
        cause = str(error.orig).strip().splitlines()[0].replace(url.password or "\0", "***")
        raise InputError(
            f"The store {shown(location)} cannot be reached: {cause}. Check the URL and the server."
        ) from None
    return engine


def read(engine: Engine, query: Callable[[Connection], T]) -> T:
    def attempt() -> T:
        with engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection:
            return query(connection)

    return _with_retries(attempt)


def write(engine: Engine, change: Callable[[Connection], T], lock: str, *, once: bool) -> T:
    """Run a write transaction. With `once`, a token keeps a retry from repeating a commit whose reply was lost."""
    token = {"token": secrets.token_hex(12)}
    results: list[T] = []

    def attempt() -> T:
        with engine.begin() as connection:
            if lock:
                connection.execute(text("SELECT pg_advisory_xact_lock(hashtext(:name))"), {"name": lock})
            if not once or connection.scalar(_TOKEN, token):
                results.append(change(connection))
        return results[-1]

    return _with_retries(attempt)


def _with_retries(attempt: Callable[[], T]) -> T:
    def is_transient(error: BaseException) -> bool:
        # A lost connection, a restart or a deadlock is worth retrying. A full disk (53100) is not.
        if not isinstance(error, DBAPIError) or getattr(error.orig, "sqlstate", None) == "53100":
            return False
        return error.connection_invalidated or isinstance(error, OperationalError)

    wait = wait_random_exponential(0.05, max=1)
    stop = stop_after_delay(RETRY_SECONDS)
    return Retrying(retry=retry_if_exception(is_transient), stop=stop, wait=wait, reraise=True)(attempt)
