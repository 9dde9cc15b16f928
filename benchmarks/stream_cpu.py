"""50 councils whose replies are 1,000 stream events each: our CPU against the bare SDK's on the same streams."""

import json
import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import batch, measured
from benchmarks.server import serving, stats

BARE = """
import asyncio, json, sys, openai
url, bodies = sys.argv[1], json.load(open(sys.argv[2]))
async def main():
    async with openai.AsyncOpenAI(base_url=url, api_key="none", http_client=openai.DefaultAioHttpClient()) as client:
        async def call(role):
            stream = await client.chat.completions.create(**bodies[role])
            json.loads("".join([chunk.choices[0].delta.content or "" async for chunk in stream if chunk.choices]))
        async def council():
            for role, seats in (("member", 3), ("reviewer", 2), ("chair", 1)):
                await asyncio.gather(*(call(role) for _ in range(seats)))
        await asyncio.gather(*(council() for _ in range(50)))
asyncio.run(main())
"""

if __name__ == "__main__":
    ours, bare = [], []
    with serving(0, events=1000) as url, TemporaryDirectory() as folder:
        for _ in range(3):
            ours.append(batch(url, 50)["cpu"])
            (bodies := Path(folder, "bodies.json")).write_text(json.dumps(stats(url)["bodies"]))
            bare.append(measured([sys.executable, "-c", BARE, url, bodies])["cpu"])
    ours, bare = statistics.median(ours), statistics.median(bare)
    print(f"Ours took {ours:.1f} s of CPU and the bare SDK {bare:.1f} s: {ours / bare:.2f} times.")
