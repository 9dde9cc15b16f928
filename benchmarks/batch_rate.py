"""The share of a limit of 50 requests a second that 200 councils use, from first request to last reply."""

from benchmarks.common import batch
from benchmarks.server import serving, stats

LIMIT = 50

if __name__ == "__main__":
    for limiter in ("window", "bucket"):
        for name, provider in (("configured", {"requests_per_minute": 60 * LIMIT}), ("discovered", {})):
            with serving(0.05, LIMIT, limiter) as url:
                batch(url, 200, **provider)
                seen = stats(url)
            share = seen["calls"] / seen["seconds"] / LIMIT
            print(f"{limiter}, {name}: {share:.1%} of the limit; {seen['refused']} refusals for {seen['calls']} calls")
