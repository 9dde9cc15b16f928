"""Responses of real APIs, cut into random chunks, against what the vendors' SDKs read from them."""

import gzip
import json
import random
import re
from contextlib import aclosing

import pytest

from orchestrator.engine.calls.provider import Endpoint, ProviderError
from tests.lab import SHARED
from tests.loopback import Loopback, Raw
from tests.providers.test_adapters import ADAPTERS, REQUEST

RECORDINGS = SHARED / "data/recordings/responses.jsonl.gz"
STOPS = {"length": "truncated", "refusal": "refused"}
FAULTS = {400: "rejected", 401: "auth", 404: "no_model", 429: "rate_limit"}


def in_chunks(row, rng):
    body = row["body"].encode()
    cuts = sorted(rng.sample(range(1, len(body)), k=min(20, len(body) - 1)))
    pieces = [body[start:end] for start, end in zip([0, *cuts], [*cuts, len(body)], strict=True)]
    is_stream = row["stream"] and row["status"] == 200
    return Raw(pieces, "text/event-stream" if is_stream else "application/json", row["status"])


def tokens_in(usage, body=""):
    """The tokens that are billed, or None where the server did not count the prompt."""
    if steps := re.search(r'"iterations": ?(\[\s*\{.*)', body, re.DOTALL):
        return tuple(map(sum, zip(*map(tokens_in, json.JSONDecoder().raw_decode(steps[1])[0]), strict=True)))
    if usage.get("prompt_tokens") == 0:
        return None
    if "input_tokens" in usage and "prompt_tokens" not in usage:
        read = sum(usage.get(f"{kind}input_tokens") or 0 for kind in ("", "cache_read_", "cache_creation_"))
        return read, usage["output_tokens"]
    # Some servers count reasoning only in the total.
    return usage["prompt_tokens"], max(usage["completion_tokens"], usage["total_tokens"] - usage["prompt_tokens"])


def right_value(row):
    if not (sdk := row["sdk"]):
        is_too_long = any(words in row["body"] for words in ("too long", "reduce the length"))
        return "too_long" if is_too_long else FAULTS[row["status"]]
    return sdk["text"] or "", STOPS.get(sdk["stop"], "complete"), sdk["usage"] and tokens_in(sdk["usage"], row["body"])


async def value_read(provider):
    try:
        reply = await provider.complete(REQUEST)
    except ProviderError as error:
        return error.fault
    return reply.text, reply.stop, reply.tokens and (reply.tokens.input, reply.tokens.output)


@pytest.mark.skipif(not RECORDINGS.exists(), reason="needs the recordings")
@pytest.mark.parametrize("api", ADAPTERS)
async def test_every_recording_is_read_as_the_sdk_read_it(api):
    rows = [
        row for row in map(json.loads, gzip.decompress(RECORDINGS.read_bytes()).splitlines()) if row["format"] == api
    ]
    rng, wrong = random.Random(18), []
    with Loopback(lambda call: in_chunks(rows[len(server.calls) - 1], rng)) as server:
        async with aclosing(ADAPTERS[api](Endpoint(name="test", base_url=server.url(api)))) as provider:
            for number, row in enumerate(rows):
                if (read := await value_read(provider)) != right_value(row):
                    wrong.append((number, row["server"], read, right_value(row)))
    assert len(rows) > 200
    assert wrong == []
