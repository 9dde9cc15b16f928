"""The journal of every run, in a SQL database."""

from .journal import Entry, Journal, Key
from .records import RunInfo, RunSpec, StoredRun
from .runs import Store

__all__ = ["Entry", "Journal", "Key", "RunInfo", "RunSpec", "Store", "StoredRun"]
