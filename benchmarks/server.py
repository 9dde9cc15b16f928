"""A light OpenAI-format server on 127.0.0.1, in a process of its own. Its replies are scripted."""

import asyncio
import json
import multiprocessing
import time
import urllib.request
from collections import deque
from contextlib import contextmanager

from aiohttp import web

from tests.loopback import Call, Say, render
from tests.replies import good

PEER_RANKING = 'Each is sound.\n```json\n{"ranking": ["Response A", "Response B", "Response C"], "scores": {}}\n```'


def _reply(call, role, events):
    text = json.dumps(good(call)) if role else PEER_RANKING
    return Say(text.ljust(events * 16))  # An event carries 16 characters.


def _serve(pipe, delay, limit, limiter, events):
    spans, refused, bodies, replies, recent = [], [], {}, {}, deque()
    bucket = [float(limit or 0), time.monotonic()]

    def allowed(now):
        if limiter == "bucket":
            bucket[:] = min(limit, bucket[0] + (now - bucket[1]) * limit), now
            bucket[0] -= (taken := bucket[0] >= 1)
            return taken
        while recent and recent[0] <= now - 1:
            recent.popleft()
        if len(recent) < limit:
            recent.append(now)
            return True
        return False

    async def complete(request):
        arrived, body = time.monotonic(), json.loads(await request.read())
        if limit and not allowed(arrived):
            refused.append(arrived)
            error = {"error": {"message": "Rate limit reached.", "code": "rate_limit_exceeded"}}
            return web.json_response(error, status=429, headers={"retry-after": "1"})
        # Each role's reply is made once, so that the server takes little of the machine from its client.
        role = body.get("response_format", {}).get("json_schema", {}).get("name")
        if (raw := replies.get((role, body.get("stream")))) is None:
            call = Call(
                "openai", request.path, {}, bodies.setdefault(role, body) | {"stream": body.get("stream")}, 0, 0
            )
            raw = replies[role, body.get("stream")] = render(call, _reply(call, role, events))
        await asyncio.sleep(arrived + delay - time.monotonic())
        spans.append((arrived, time.monotonic()))
        return web.Response(body=raw.body[0] if isinstance(raw.body, list) else raw.body, content_type=raw.content_type)

    async def stats(request):
        seconds = spans[-1][1] - min(spans)[0] if spans else 0
        answer = web.json_response({"calls": len(spans), "refused": len(refused), "seconds": seconds, "bodies": bodies})
        spans.clear()
        refused.clear()
        return answer

    async def main():
        app = web.Application(client_max_size=1 << 26)
        app.add_routes([web.post("/v1/chat/completions", complete), web.get("/v1/stats", stats)])
        await (runner := web.AppRunner(app, access_log=None)).setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=2048).start()
        pipe.send(runner.addresses[0][1])
        await asyncio.Event().wait()

    asyncio.run(main())


@contextmanager
def serving(delay, limit=None, limiter="window", events=0):
    """Gives the base URL. `limit` is in requests a second, by a sliding `window` or a token `bucket`."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.Process(target=_serve, args=(theirs, delay, limit, limiter, events), daemon=True)
    process.start()
    try:
        yield f"http://127.0.0.1:{ours.recv()}/v1"
    finally:
        process.kill()
        process.join()


def stats(url):
    """Since it was last asked: the calls, the refusals, and the seconds from first request to last reply."""
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/stats") as answer:
        return json.load(answer)
