"""Runs jobs concurrently, and raises a plain error in place of an exception group."""

from collections.abc import Callable, Coroutine, Sequence
from typing import Any

import anyio

Job = Callable[[], Coroutine[Any, Any, object]]


async def at_once(jobs: Sequence[Job], *, beside: Sequence[Job] = ()) -> None:
    """The first error cancels the other jobs, and is raised by itself. Those `beside` end when the jobs do."""
    if len(jobs) == 1 and not beside:
        await jobs[0]()
        return
    try:
        async with anyio.create_task_group() as group:
            for job in beside or jobs:
                group.start_soon(job)
            if beside:
                await at_once(jobs)
                group.cancel_scope.cancel()
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
