"""Doing things at once, with errors as plain as if they were done in turn."""

from collections.abc import Callable, Coroutine, Sequence
from typing import Any

import anyio


async def at_once(jobs: Sequence[Callable[[], Coroutine[Any, Any, object]]]) -> None:
    """The first error cancels the other jobs, and is raised by itself."""
    if len(jobs) == 1:
        await jobs[0]()
        return
    try:
        async with anyio.create_task_group() as group:
            for job in jobs:
                group.start_soon(job)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
