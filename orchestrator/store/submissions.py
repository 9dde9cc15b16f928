"""Records of what was sent to a provider's batch API. Each is stored before it is sent."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select, update

from .tables import submissions, submitted

_AT_A_TIME = 500


@dataclass(frozen=True)
class Submission:
    id: str
    remote_id: str | None
    created_at: float
    size: int


def record_intent(connection: Connection, calls: Sequence[str]) -> Submission:
    intent = Submission(secrets.token_hex(12), None, time.time(), len(calls))
    connection.execute(insert(submissions), vars(intent))
    connection.execute(insert(submitted), [{"call": call, "submission": intent.id} for call in calls])
    return intent


def confirm(connection: Connection, submission: str, remote_id: str) -> None:
    connection.execute(update(submissions).filter_by(id=submission).values(remote_id=remote_id))


def forget(connection: Connection, submission: str) -> None:
    connection.execute(delete(submitted).filter_by(submission=submission))
    connection.execute(delete(submissions).filter_by(id=submission))


def by_call(connection: Connection, calls: Sequence[str]) -> dict[str, Submission]:
    """The submission of each of these calls that has one."""
    query = select(submitted.c.call, submissions).join(submissions, submissions.c.id == submitted.c.submission)
    pages = (calls[start : start + _AT_A_TIME] for start in range(0, len(calls), _AT_A_TIME))
    return {
        row[0]: Submission(*row[1:])
        for page in pages
        for row in connection.execute(query.where(submitted.c.call.in_(page)))
    }


def remote_ids(connection: Connection) -> set[str]:
    return set(connection.scalars(select(submissions.c.remote_id).where(submissions.c.remote_id.is_not(None))))
