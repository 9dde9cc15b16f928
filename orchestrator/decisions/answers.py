"""When two short answers to an open question are the same."""

import re
from decimal import Decimal

from .ids import fold

_NUMBER = re.compile(r"(?<![\w.])-?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d{1,30})(?:\.\d{1,30})?|(?<![\w.])-?\.\d{1,30}")


def plain(answer: str) -> str:
    """An answer without its case, dress and closing stop. `$1,200.00` is `1200`."""
    text = re.sub(
        r"^(the|an?) (?=\w\w)", "", fold(answer).replace("−", "-").strip(" *_`'\"“”").rstrip(".!").strip("*` ")
    )
    bare = text.strip("$€£ ")
    return _canonical(bare) if _NUMBER.fullmatch(bare) else text


def last_number(text: str) -> str | None:
    """So `… #### 72`, as GSM8K writes an answer, is 72."""
    found = _NUMBER.findall(fold(text).replace("−", "-").replace("$", ""))
    return _canonical(found[-1]) if found else None


def _canonical(number: str) -> str:
    text = f"{Decimal(number.replace(',', '')):f}"
    return text.rstrip("0").rstrip(".") if "." in text else text
