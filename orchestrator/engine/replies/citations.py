"""Checking what a seat cites: the item exists, and the quote stands in it."""

import re
from functools import cache

from ...decisions import Evidence, Packet
from . import typed_quotes
from .quotes import Quotable


class Citations:
    """One run's checks. It prepares each text once."""

    def __init__(self, *, as_typed: bool = False) -> None:
        self._as_typed = as_typed
        self._prepared = cache(Quotable)

    def fault(self, quote: str, text: str) -> str | None:
        """Why the quote fails, or None."""
        return typed_quotes.quote_fault(quote, text) if self._as_typed else self._prepared(text).fault(quote)

    def check(self, packet: Packet, name: str | None, quote: str | None) -> tuple[Evidence | None, str | None]:
        """The item cited, and what is wrong with the citation."""
        if not (item := self._item(packet, (name or "").strip())):
            return None, "the packet has no item with that id"
        return item, self.fault(quote or "", item.text if self._as_typed else item.text or item.id)

    def has_label(self, item: Evidence, label: str | None) -> bool:
        """A seat that gives no label claims no more than `unknown`."""
        return ((label or "").strip().casefold() or ("" if self._as_typed else "unknown")) == item.label

    def _item(self, packet: Packet, name: str) -> Evidence | None:
        items = packet.citable if self._as_typed else packet.parts
        found = items.get(name) or next(
            (item for key, item in items.items() if key.casefold() == name.casefold()), None
        )
        if found or self._as_typed:
            return found
        # A seat may copy the whole heading, as in `Item "E1"`, or name the file.
        bare = re.sub(r'(?i)^(?:item|option) |"', "", name)
        of_file = [item for item in items.values() if item.file == bare]
        return items.get(bare) or (of_file[0] if len(of_file) == 1 else None)
