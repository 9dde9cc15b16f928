"""The journal of every run, in a SQL database."""

from .journal import Entry, Journal, Key
from .runs import RunInfo, RunSpec, Store, StoredRun

__all__ = ["Entry", "Journal", "Key", "RunInfo", "RunSpec", "Store", "StoredRun"]
