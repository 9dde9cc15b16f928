"""The web app. Its pages are plain forms and links, and a small script adds rows, keys and live updates."""

from . import access, batches, ledgers, runs, sheets, starting
from .common import router, show

__all__ = ["access", "batches", "ledgers", "router", "runs", "sheets", "show", "starting"]
