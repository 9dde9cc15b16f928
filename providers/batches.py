"""The two batch APIs. An adapter takes its `submit`, `candidates`, `has_ended` and `results` from one of these."""

import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from datetime import datetime

from orchestrator.engine.calls.provider import ProviderError, Reply, Request

from .connection import Connection, encoded, named
from .faults import body_error, status_error
from .wire import Json, as_count, as_object, as_text, first, quote

CLOCK_SKEW = 3600


class _Batches(ABC):
    _connection: Connection

    @abstractmethod
    def _body(self, request: Request) -> Json: ...

    @abstractmethod
    def _reply(self, body: Json) -> Reply: ...

    def _outcome(self, body: object) -> Reply | ProviderError:
        try:
            return self._reply(as_object(body))
        except ProviderError as error:
            return error

    async def _since(self, path: str, cursor: str, since: float) -> AsyncIterator[Json]:
        """Batches are listed newest first."""
        position: dict[str, str] = {}
        while True:
            page = await self._connection.listing(path, limit="100", **position)
            for batch in page["data"]:
                if _time(batch.get("created_at"), since) < since - CLOCK_SKEW:
                    return
                yield batch
            if not (page.get("has_more") and page["data"]) or position == {cursor: named(page["data"][-1])}:
                return
            position = {cursor: named(page["data"][-1])}


class OpenAIBatches(_Batches):
    async def submit(self, tag: str, requests: Mapping[str, Request]) -> str:
        url = "/v1/chat/completions"
        lines = (
            encoded({"custom_id": call, "method": "POST", "url": url, "body": self._body(request)}) + b"\n"
            for call, request in requests.items()
        )
        file = await self._connection.upload("/files", {"purpose": "batch"}, f"council-{tag}.jsonl", b"".join(lines))
        asked = {
            "input_file_id": named(file),
            "endpoint": url,
            "completion_window": "24h",
            "metadata": {"council": tag},
        }
        return named(await self._connection.json("/batches", asked))

    async def candidates(self, tag: str, size: int, since: float) -> Sequence[str]:
        listed = self._since("/batches", "after", since)
        return [named(batch) async for batch in listed if as_object(batch.get("metadata")).get("council") == tag]

    async def has_ended(self, batch: str) -> bool:
        status = (await self._connection.json(f"/batches/{batch}")).get("status")
        return status in ("completed", "failed", "expired", "cancelled")

    async def results(self, batch: str) -> AsyncIterator[tuple[str, Reply | ProviderError]]:
        ended = await self._connection.json(f"/batches/{batch}")
        if ended.get("status") == "failed":
            words = as_text(first(as_object(ended.get("errors")).get("data")).get("message"))
            raise ProviderError("rejected", f"the batch {batch} failed: {quote(words)}")
        for file in filter(None, map(ended.get, ("output_file_id", "error_file_id"))):
            async for line in self._connection.lines(f"/files/{named({'id': file})}/content"):
                call, response = as_text(line.get("custom_id")), as_object(line.get("response"))
                if (status := as_count(response.get("status_code"))) == 200:
                    yield call, self._outcome(response.get("body"))
                elif status:
                    yield call, status_error(status, json.dumps(response.get("body")).encode(), {})
                else:
                    yield call, _unbilled(line)


class AnthropicBatches(_Batches):
    async def submit(self, tag: str, requests: Mapping[str, Request]) -> str:
        items = [{"custom_id": call, "params": self._body(request)} for call, request in requests.items()]
        return named(await self._connection.json("/v1/messages/batches", {"requests": items}))

    async def candidates(self, tag: str, size: int, since: float) -> Sequence[str]:
        """These batches carry no tag, so only the ids in one's results can show that it is ours."""
        return [
            named(batch)
            async for batch in self._since("/v1/messages/batches", "after_id", since)
            if sum(as_count(count) or 0 for count in as_object(batch.get("request_counts")).values()) in (size, 0)
        ]

    async def has_ended(self, batch: str) -> bool:
        return (await self._connection.json(f"/v1/messages/batches/{batch}")).get("processing_status") == "ended"

    async def results(self, batch: str) -> AsyncIterator[tuple[str, Reply | ProviderError]]:
        async for line in self._connection.lines(f"/v1/messages/batches/{batch}/results"):
            call, result = as_text(line.get("custom_id")), as_object(line.get("result"))
            if result.get("type") == "succeeded":
                yield call, self._outcome(result.get("message"))
            else:
                yield call, _unbilled(as_object(result.get("error")) or {"error": f"the request {result.get('type')}"})


def _unbilled(body: Json) -> ProviderError:
    error = body_error(body)
    return ProviderError(error.fault, str(error))


def _time(stamp: object, default: float) -> float:
    try:
        return float(as_count(stamp) or datetime.fromisoformat(as_text(stamp)).timestamp())
    except ValueError:
        return default
