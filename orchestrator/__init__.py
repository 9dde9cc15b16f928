"""Council Orchestrator: hard decisions, put before isolated language models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .public import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `council --help` starts at once.
    if name == "__all__" or not name.startswith("_"):
        public = vars(import_module(".public", __name__))
        if name == "__all__" or name in public:
            return public[name] if name in public else sorted(each for each in public if not each.startswith("_"))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))
