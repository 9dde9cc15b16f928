"""300 councils, 32 at a time, against 250 ms replies: ours with its journal on, the bare SDK, and a peer.

The peer is measured if the Python of a virtual environment with `llm-council-core` is given as the argument.
"""

import json
import os
import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import batch, measured
from benchmarks.server import serving, stats

IDEAL = 7.5
RUNS = 5

BARE = """
import asyncio, json, sys, openai
url, bodies, backend = sys.argv[1], json.load(open(sys.argv[2])), sys.argv[3]
async def main():
    http = openai.DefaultAioHttpClient() if backend == "aiohttp" else None
    async with openai.AsyncOpenAI(base_url=url, api_key="none", http_client=http) as client:
        async def call(role):
            body = {key: value for key, value in bodies[role].items() if not key.startswith("stream")}
            json.loads((await client.chat.completions.create(**body)).choices[0].message.content)
        async def lane(left):
            for _ in left:
                for role, seats in (("member", 3), ("reviewer", 2), ("chair", 1)):
                    await asyncio.gather(*(call(role) for _ in range(seats)))
        left = iter(range(300))
        await asyncio.gather(*(lane(left) for _ in range(32)))
asyncio.run(main())
"""
PEER = """
import asyncio
from llm_council.council import run_full_council
async def lane(left):
    for n in left:
        await run_full_council(f"Which store should service {n} use?", bypass_cache=True)
async def main():
    left = iter(range(300))
    await asyncio.gather(*(lane(left) for _ in range(32)))
asyncio.run(main())
"""


def peer(python, url, folder):
    gateway = {"base_url": f"{url}/chat/completions", "api_key": "none"}
    config = Path(folder, "llm_council.yaml")
    config.write_text(json.dumps({"council": {"gateways": {"providers": {"openrouter": gateway}}}}))
    environment = {"HOME": folder, "PATH": os.environ["PATH"], "OPENROUTER_API_KEY": "none"}
    environment |= {"LLM_COUNCIL_CONFIG": str(config), "LLM_COUNCIL_OFFLINE": "true"}
    environment |= {"LLM_COUNCIL_MODELS": "lab/alpha,lab/beta,lab/gamma", "LLM_COUNCIL_CHAIRMAN": "lab/alpha"}
    where = "from llm_council.gateway.resolver import resolve_endpoint as r; assert r()[0].startswith('http://127.')"
    return measured([python, "-c", f"{where}\n{PEER}"], env=environment, cwd=folder) | stats(url)


def main():
    runs = {"council batch": [], "bare SDK, default backend": [], "bare SDK, aiohttp": []}
    with serving(0.25) as url, TemporaryDirectory() as folder:
        for _ in range(RUNS):
            runs["council batch"].append(ours := batch(url, 300) | stats(url))
            (bodies := Path(folder, "bodies.json")).write_text(json.dumps(ours["bodies"]))
            for name in list(runs)[1:]:
                runs[name].append(measured([sys.executable, "-c", BARE, url, bodies, name.split()[-1]]) | stats(url))
        if sys.argv[1:]:
            runs["llm-council-core"] = [peer(sys.argv[1], url, folder)]
    medians = {
        name: {key: statistics.median(r[key] for r in each) for key in ("seconds", "cpu")}
        for name, each in runs.items()
    }
    for name, each in runs.items():
        ours, theirs, spans = medians["council batch"], medians[name], [run["seconds"] / IDEAL for run in each]
        print(
            f"{name}: {each[0]['calls']} calls, {theirs['seconds'] / IDEAL:.3f} times the ideal "
            f"({min(spans):.3f} to {max(spans):.3f}), {theirs['cpu']:.2f} s of CPU. Ours has "
            f"{theirs['seconds'] / ours['seconds']:.2f} times its speed "
            f"and {ours['cpu'] / theirs['cpu']:.2f} times its CPU."
        )


if __name__ == "__main__":
    main()
