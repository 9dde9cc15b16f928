"""100 councils on one server, one of them on 9 MB, with 500 event streams: its memory, and how soon a status comes."""

import asyncio
import json
import os
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
import psutil

from benchmarks.quote_checks import LINE
from benchmarks.server import serving
from tests.lab import POOL, decisions
from tests.served import Served


async def load(server):
    process, waits, peak = psutil.Process(server.process.pid), [], 0
    large = decisions(1)[0] | {"evidence": ["".join(LINE.format(n) for n in range(100_000))]}
    async with aiohttp.ClientSession(server.url, connector=aiohttp.TCPConnector(limit=0)) as client:

        async def start(decision):
            async with client.post("/api/runs", json={"decision": decision}) as answer:
                return (await answer.json())["run_id"]

        async def read(path):
            async with client.get(path) as answer:
                assert answer.status == 200
                return await answer.text()

        async def ask(run_id):
            nonlocal peak
            while True:
                began = time.monotonic()
                await read(f"/api/runs/{run_id}")
                waits.append(time.monotonic() - began)
                peak = max(peak, process.memory_info().rss)
                await asyncio.sleep(0.02)

        ids = [await start(each) for each in decisions(99)]
        asking = asyncio.create_task(ask(ids[0]))
        ids.append(await start(large))
        streams = await asyncio.gather(*(read(f"/api/runs/{run_id}/events") for run_id in ids * 5))
        page = await read(f"/runs/{ids[-1]}")
        asking.cancel()
    assert all('"status":"complete"' in stream for stream in streams)
    slow = statistics.quantiles(waits, n=100)[-1]
    print(f"{peak / 1e6:.0f} MB at most. Of {len(waits)} status requests, 99% took under {slow:.2f} s", end=" ")
    print(f"and the slowest {max(waits):.2f} s. The large run's page is {len(page) / 1e3:.0f} kB.")


if __name__ == "__main__":
    with serving(10) as url, TemporaryDirectory() as folder:
        os.environ["XDG_DATA_HOME"] = folder
        config = {"pool": POOL, "providers": {"lab": {"base_url": url, "detect_cut_prompts": False}}}
        Path(folder, "c.json").write_text(json.dumps(config))
        served = Served(["--config", Path(folder, "c.json"), "--store", Path(folder, "s.db")])
        try:
            asyncio.run(load(served))
        finally:
            served.kill()
