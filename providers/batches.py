"""The two batch APIs. Each adapter inherits `submit`, `candidates`, `has_ended` and `results` from a class here."""

import json
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from datetime import datetime

from orchestrator.engine.calls.provider import Fault, ProviderError, Reply, Request

from .connection import SdkProvider
from .faults import status_error, unbilled_error
from .wire import Json, as_count, as_object, as_text, encoded, first, quote

CLOCK_SKEW = 3600


class _Batches(SdkProvider):
    def _outcome(self, body: object) -> Reply | ProviderError:
        try:
            return self.read_reply(as_object(body))
        except ProviderError as error:
            return error

    async def _since(self, path: str, cursor: str, since: float) -> AsyncIterator[Json]:
        """The batches created after `since`. The list is newest first, so the first older one ends the search."""
        async for batch in self._listed(path, cursor, limit=100):
            if _time(batch.get("created_at"), since) < since - CLOCK_SKEW:
                return
            yield batch


class OpenAIBatches(_Batches):
    async def submit(self, tag: str, requests: Mapping[str, Request]) -> str:
        url = "/v1/chat/completions"
        bodies = {call: self.build_body(self._endpoint, request) for call, request in requests.items()}
        lines = (encoded({"custom_id": call, "method": "POST", "url": url, "body": bodies[call]}) for call in bodies)
        file = await self._json(
            "/files",
            {"purpose": "batch"},
            files=[("file", (f"council-{tag}.jsonl", b"\n".join(lines) + b"\n"))],
            options={"headers": {"Content-Type": "multipart/form-data"}},
        )
        asked = {
            "input_file_id": _id(file),
            "endpoint": url,
            "completion_window": "24h",
            "metadata": {"council": tag},
        }
        return _id(await self._json("/batches", asked))

    async def candidates(self, tag: str, size: int, since: float) -> Sequence[str]:
        listed = self._since("/batches", "after", since)
        return [_id(batch) async for batch in listed if as_object(batch.get("metadata")).get("council") == tag]

    async def has_ended(self, batch: str) -> bool:
        status = (await self._json(f"/batches/{batch}")).get("status")
        return status in ("completed", "failed", "expired", "cancelled")

    async def results(self, batch: str) -> AsyncIterator[tuple[str, Reply | ProviderError]]:
        ended = await self._json(f"/batches/{batch}")
        if ended.get("status") == "failed":
            error = first(as_object(ended.get("errors")).get("data"))
            fault: Fault = "queue_full" if error.get("code") == "token_limit_exceeded" else "rejected"
            raise ProviderError(fault, f"the batch {batch} failed: {quote(as_text(error.get('message')))}")
        for file in filter(None, map(ended.get, ("output_file_id", "error_file_id"))):
            async for line in self._lines(f"/files/{_id({'id': file})}/content"):
                call, response = as_text(line.get("custom_id")), as_object(line.get("response"))
                if (status := as_count(response.get("status_code"))) == 200:
                    yield call, self._outcome(response.get("body"))
                elif status:
                    yield call, status_error(status, json.dumps(response.get("body")).encode(), {})
                else:
                    yield call, unbilled_error(line)


class AnthropicBatches(_Batches):
    async def submit(self, tag: str, requests: Mapping[str, Request]) -> str:
        items = [
            {"custom_id": call, "params": self.build_body(self._endpoint, each)} for call, each in requests.items()
        ]
        return _id(await self._json("/v1/messages/batches", {"requests": items}))

    async def candidates(self, tag: str, size: int, since: float) -> Sequence[str]:
        """Anthropic's batches have no tag, so match by size. The caller checks the ids in each one's results."""
        return [
            _id(batch)
            async for batch in self._since("/v1/messages/batches", "after_id", since)
            if sum(as_count(count) or 0 for count in as_object(batch.get("request_counts")).values()) in (size, 0)
        ]

    async def has_ended(self, batch: str) -> bool:
        return (await self._json(f"/v1/messages/batches/{batch}")).get("processing_status") == "ended"

    async def results(self, batch: str) -> AsyncIterator[tuple[str, Reply | ProviderError]]:
        async for line in self._lines(f"/v1/messages/batches/{batch}/results"):
            call, result = as_text(line.get("custom_id")), as_object(line.get("result"))
            if result.get("type") == "succeeded":
                yield call, self._outcome(result.get("message"))
            else:
                yield (
                    call,
                    unbilled_error(as_object(result.get("error")) or {"error": f"the request {result.get('type')}"}),
                )


def _id(body: Json) -> str:
    """An object's id, checked to be safe in a URL path."""
    if not re.fullmatch(r"[\w-]+", name := as_text(body.get("id"))):
        raise ProviderError("transient", f"the server's answer holds no id: {quote(json.dumps(body))}")
    return name


def _time(stamp: object, default: float) -> float:
    try:
        return float(as_count(stamp) or datetime.fromisoformat(as_text(stamp)).timestamp())
    except ValueError:
        return default
