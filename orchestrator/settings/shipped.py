"""The TOML files that come with the package."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def shipped(name: str) -> dict[str, Any]:
    """The data in `configs/NAME.toml`. It is shared: do not change it."""
    return tomllib.loads(files("orchestrator.configs").joinpath(f"{name}.toml").read_text("utf-8"))
