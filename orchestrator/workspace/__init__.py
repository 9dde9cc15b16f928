"""A user's tree as seats may know it: frozen, read-only, and without its secrets."""

from .lookups import Lookup
from .snapshot import Snapshot
from .tree import Edit, RefusedError, Tree

__all__ = ["Edit", "Lookup", "RefusedError", "Snapshot", "Tree"]
