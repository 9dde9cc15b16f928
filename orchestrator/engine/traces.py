"""A run, its rounds and its calls as OpenTelemetry spans, under the GenAI conventions."""

import json
import logging
import os
import sys
from collections.abc import Mapping
from functools import cache
from typing import Any

from ..store import Key
from .calls.provider import Request

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"

_FIGURES = {
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cost_usd": "council.cost_usd",
}
_open: dict[str, dict[tuple[str, ...], Any]] = {}
"""By run, its open spans: the run's under (), a round's under its name, and a call's under its round and seat."""


def _tracer() -> Any:
    """The program's own tracer if it has set one up, or else one for the OTLP endpoint that the environment names."""
    trace = sys.modules.get("opentelemetry.trace")
    if trace and hasattr(provider := trace.get_tracer_provider(), "add_span_processor"):
        return provider.get_tracer("council")
    is_asked = os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    return _exporting() if is_asked and os.environ.get("OTEL_TRACES_EXPORTER") != "none" else None


@cache
def _exporting() -> Any:
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        logging.getLogger("orchestrator").warning('Traces need their extra: pip install ".[otel]"')
        return None
    is_named = str(Resource.create().attributes["service.name"]).partition(":")[0] != "unknown_service"
    provider = TracerProvider(resource=Resource.create({} if is_named else {"service.name": "council"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider.get_tracer("council")


def hear(name: str, run: str, fields: Mapping[str, Any]) -> None:
    if not ((name == "run.started" or run in _open) and (tracer := _tracer())):
        return
    from opentelemetry.trace import SpanKind, StatusCode, set_span_in_context

    spans, place = _open.setdefault(run, {}), tuple(filter(None, map(fields.get, ("round", "seat"))))

    def start(key: tuple[str, ...], title: str, attributes: Mapping[str, Any], kind: Any = SpanKind.INTERNAL) -> None:
        parent = set_span_in_context(spans[key[:-1]]) if key else None
        spans[key] = tracer.start_span(title, parent, kind, {"council.run.id": run, **attributes})

    if name == "run.started":
        about = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": fields["detail"]}
        start((), f"invoke_agent {fields['detail']}", about)
    elif name == "call.sent":
        if place[:1] not in spans:
            start(place[:1], f"round {place[0]}", {"council.round": place[0]})
        provider, _, model = fields["model"].partition("/")
        about = {"gen_ai.operation.name": "chat", "gen_ai.provider.name": provider, "gen_ai.request.model": model}
        start(place, f"chat {model}", about | {"council.seat": place[1]}, SpanKind.CLIENT)
    elif name in ("call.replied", "call.failed", "round.frozen", "run.ended", "run.interrupted") and place in spans:
        span = spans.pop(place)
        span.set_attributes({to: fields[of] for of, to in _FIGURES.items() if fields.get(of) is not None})
        status = fields.get("detail", "interrupted") if not place else ""
        span.set_attributes({"council.status": status} if status else {})
        if name == "call.failed" or status in ("failed", "interrupted"):
            span.set_status(StatusCode.ERROR)
        for unfinished in reversed(_open.pop(run).values()) if not place else ():
            unfinished.end()
        span.end()


def describe_call(run: str, key: Key, request: Request, outcome: Mapping[str, Any]) -> None:
    """Add to a call's span what its events do not carry. Texts are added only if the environment asks for them."""
    if not (span := _open.get(run, {}).get((key.round, key.seat))):
        return
    span.set_attribute("gen_ai.request.max_tokens", request.max_output_tokens)
    span.set_attributes({"error.type": outcome["fault"]} if "fault" in outcome else {})
    if os.environ.get(CAPTURE, "").lower() in ("true", "span_only", "span_and_event"):
        said = [("system", request.system), *((turn.role, turn.text) for turn in request.turns)]
        for side, turns in (("input", said), ("output", [("assistant", outcome.get("text", ""))])):
            messages = [{"role": role, "parts": [{"type": "text", "content": text}]} for role, text in turns]
            span.set_attribute(f"gen_ai.{side}.messages", json.dumps(messages, ensure_ascii=False))
