"""What refutation and revision share: a snapshot that lasts as long as its run needs it."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import anyio

from ..engine.calls.adapters import key_variables
from ..engine.events import Event
from ..settings import Config
from ..store.database import own_files
from ..workspace import Snapshot
from .running import Job, Options

T = TypeVar("T")


async def on_snapshot(
    root: Path,
    config: Config,
    job: Callable[[Snapshot], Job],
    go: Callable[[Job, Options], Awaitable[T]],
    options: Options,
    *,
    without: Iterable[Path] = (),
    **more: Any,
) -> T:
    """Freeze the tree, and `go` on with the job made of it. Once a run has begun, the snapshot is that run's."""
    folder, *others = own_files(config.store)
    take = partial(
        Snapshot.take, root, folder, without=[*without, *others], key_variables=key_variables(config), **more
    )
    snapshot = await anyio.to_thread.run_sync(take)
    listener, begun = options.get("on_event"), False

    def hear(event: Event) -> None:
        nonlocal begun
        begun = True
        if listener:
            listener(event)

    try:
        return await go(await anyio.to_thread.run_sync(job, snapshot), options | Options(on_event=hear))
    finally:
        if not begun:
            snapshot.discard()
