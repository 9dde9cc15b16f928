"""Classify providers' errors. Providers use HTTP statuses differently, so the code and message are checked first."""

import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from orchestrator.engine.calls.provider import Fault, ProviderError, Tokens

from .wire import as_count, as_object, as_text, first, parse, quote

MAX_RETRY_AFTER = 3600.0

# "Quota" and "billing" alone prove nothing: Gemini and Groq use them for ordinary rate limits.
_CREDIT = re.compile(
    r"insufficient[_ ](quota|balance|credits)|credit_balance_exhausted|credit balance is too low"
    r"|spend_limit_(reached|exceeded)|organization_usage_limit_exceeded"
    r"|billing_(error|not_active|hard_limit)|exceeded_current_quota_error|blocked_api_access"
    r"|key limit exceeded|credits are depleted|specified (workspace )?api usage limits"
)
_TOO_LONG = re.compile(
    r"context_length_exceeded|(prompt|input) is too long|maximum (context|model) length"
    r"|exceed\w* (the )?(available )?context|exceed_context_size|exceeded model token limit"
    r"|input token count.{0,30} exceeds|reduce the length of the messages|request[_ ]too[_ ]large"
    r"|prompt too long|too_many_prompt_tokens"
)
_AUTH = re.compile(
    r"invalid_api_key|api_key_invalid|authentication_error|api key (not valid|expired)|pass a valid api key"
    r"|organization_on_hold|security token included in the request|signature we calculated|invalid api key"
)
_NO_MODEL = re.compile(
    r"model_(not_found|decommissioned)|not a valid model|(unknown|invalid) model\b|not found the model"
    r"|\bmodel:? (\S+ )?(does |is )?not (exist|found)|no endpoints found"
)
_SIGNED_OUT = re.compile(r"not (logged|signed) in|run /login|set an auth method|401 unauthorized", re.IGNORECASE)
_PLAN_USED = re.compile(r"usage limit|hit your (\w+ )?limit|exhausted your (daily )?(quota|capacity)", re.IGNORECASE)
_BY_STATUS: dict[int, Fault] = {
    401: "auth",
    402: "credit",
    403: "no_access",
    408: "transient",
    409: "transient",
    413: "too_long",
    429: "rate_limit",
    498: "busy",  # Groq's spare capacity is used up
    503: "busy",
    529: "busy",
}
# An error inside a 200 response has no status of its own, so its type or code is mapped to one.
_STATUS_BY_NAME = {
    "invalid_request_error": 400,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
    "server_overloaded": 503,
    "throttlingException": 429,
    "validationException": 400,
}
# Groq answers 400 with this code when the model's reply is not JSON. The request was valid, so a retry may work.
_BAD_JSON = "json_validate_failed"
# OpenRouter answers 404 with these words when the model exists but none of its hosts supports all our parameters.
_NO_ROUTE = "can handle the requested parameters"
_DURATION = r"(\d{1,9}(?:\.\d{1,12})?) ?(ms|h(?:ours?)?|m(?:inutes?)?|s(?:ec(?:ond)?s?)?)(?![a-z])"
_STATED_WAIT = re.compile(rf'(?:"retryDelay":\s*"|(?:try again|retry) (?:in|after) )((?:{_DURATION})+)', re.IGNORECASE)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_RETRIED = ("transient", "busy", "rate_limit")


def status_error(status: int, body: bytes, headers: Mapping[str, str]) -> ProviderError:
    """The error in a response that is not a 2xx. Header names are in lower case."""
    if 300 <= status < 400:
        target = quote(headers.get("location", "another address").partition("?")[0])
        return ProviderError(
            "rejected",
            f"HTTP {status}: the server redirects to {target}. Redirects are not followed, since they "
            "would take the prompt elsewhere. If you trust that address, set base_url to match it.",
        )
    message, names = _words(parse(body))
    message = message or page_text(body)
    wait = retry_after(headers)
    if wait is None and status == 429:
        wait = stated_wait(body[:20_000].decode(errors="replace"))
    fault = _named_fault(status, message, names)
    if status == 402 and (wait is not None or b"in_flight_budget_exhausted" in body):
        fault = "busy"  # Calls in flight hold the credit, and give it back.
    elif fault is None:
        fault = _status_fault(status)
        advice = headers.get("x-should-retry", "").lower()
        if advice == "true" and fault not in _RETRIED:
            fault = "transient"
        elif advice == "false" and fault in _RETRIED:
            fault = "rejected"
    text = f"HTTP {status}: {_describe(message, names)}"
    if _NO_ROUTE in message:
        text += " (set the provider's structured_output to \"none\", or unset the model's effort)"
    elif fault == "rejected" and status in (404, 405):
        text += " (check the provider's base_url)"
    return ProviderError(fault, text, retry_after=wait, maybe_billed=_BAD_JSON in names)


def is_error(body: Mapping[str, object]) -> bool:
    return bool(body.get("error")) or "error" in (body.get("type"), body.get("object"))


def body_error(body: Mapping[str, object], *, tokens: Tokens | None = None) -> ProviderError:
    """The error in a 200's body or stream, where the model may have run already."""
    message, names = _words(body)
    statuses = [as_count(as_object(body.get("error")).get("code")), *map(_STATUS_BY_NAME.get, names)]
    status = next((status for status in statuses if status and 400 <= status < 600), 500)
    fault = _named_fault(status, message, names) or _status_fault(status)
    return ProviderError(fault, _describe(message, names), maybe_billed=True, tokens=tokens)


def words_error(message: str, *, status: int | None = None) -> ProviderError:
    """An error that a program printed. It may quote a status."""
    quoted = re.search(r"(?i)(?:error|status|code)\W{1,4}([45]\d\d)\b", message)
    status = status or (int(quoted[1]) if quoted else 400)
    if _SIGNED_OUT.search(message):
        fault: Fault = "auth"
    elif _PLAN_USED.search(message):
        fault = "credit"
    else:
        fault = _named_fault(status, message, []) or _status_fault(status)
    return ProviderError(fault, _describe(message, []), retry_after=stated_wait(message))


def unbilled_error(body: Mapping[str, object]) -> ProviderError:
    """The error in a listing or a failed batch item, for which nothing is charged."""
    error = body_error(body)
    return ProviderError(error.fault, str(error))


def no_reply(message: str, *, tokens: Tokens | None = None) -> ProviderError:
    """The error for a 200 response that holds no usable reply."""
    return ProviderError("transient", message, maybe_billed=True, tokens=tokens)


def page_text(body: bytes) -> str:
    """The words of a body that may be a gateway's HTML page."""
    text = body[:20_000].decode(errors="replace")
    return " ".join(re.sub(r"(?is)<(style|script)\b.*?</\1>|<[^<>]*>", " ", text).split())


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks us to wait."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        value = headers.get(name, "")
        try:
            seconds = float(value) * unit
        except ValueError:
            seconds = _seconds_until(value)
        if math.isfinite(seconds):
            return min(max(seconds, 0.0), MAX_RETRY_AFTER)
    return None


def stated_wait(text: str) -> float | None:
    """A wait that an error's body asks for, such as `"retryDelay": "26s"` or "try again in 1m7.5s"."""
    if not (found := _STATED_WAIT.search(text)):
        return None
    parts = re.findall(_DURATION, found[1].lower())
    return min(sum(float(amount) * _SECONDS[unit[:2].rstrip("eio")] for amount, unit in parts), MAX_RETRY_AFTER)


def _seconds_until(http_date: str) -> float:
    try:
        moment = parsedate_to_datetime(http_date)
    except (ValueError, OverflowError):
        return math.nan
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()


def _words(body: object) -> tuple[str, list[str]]:
    """An error's message, and its codes from the most to the least exact."""
    outer = first(body) or as_object(body)  # Gemini wraps its error in a list.
    error = as_object(outer.get("error")) or outer
    message = as_text(error.get("message")) or as_text(error.get("error")) or as_text(error.get("detail"))
    # OpenRouter says "Provider returned error" and puts the real message in `metadata.raw`.
    upstream = as_text(as_object(error.get("metadata")).get("raw"))
    names = [as_object(error.get("details")).get("error_code"), *map(error.get, ("code", "type", "status"))]
    return f"{message} {upstream}".strip(), list(dict.fromkeys(filter(None, map(as_text, names))))


def _describe(message: str, names: list[str]) -> str:
    text = quote(message) or "the server gave no reason"
    return f"{text} [{quote(', '.join(names))}]" if names else text


def _named_fault(status: int, message: str, names: list[str]) -> Fault | None:
    words = " ".join([*names, message])[:4000].lower()
    if status == 402 or _CREDIT.search(words):
        return "credit"
    if status == 429 and re.search(r"\blimit:? 0\b(?!\.\d)", words):  # A free key's quota for a paid model.
        return "no_access"
    if _TOO_LONG.search(words):
        return "too_long"
    if _AUTH.search(words):
        return "auth"
    if _BAD_JSON in names:
        return "transient"
    if _NO_ROUTE in words:
        return "rejected"
    if _NO_MODEL.search(words) or (status == 404 and re.search(r"(?<!/)\bmodel", words)):
        return "no_model"
    if status == 403 and "flagged" in words:  # OpenRouter's moderation refused the prompt; the key is fine.
        return "rejected"
    if "engine_overloaded_error" in names:  # Kimi sends it as a 429
        return "busy"
    return None


def _status_fault(status: int) -> Fault:
    return _BY_STATUS.get(status, "transient" if status >= 500 else "rejected")
