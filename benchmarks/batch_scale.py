"""How a whole `council batch` process grows from 1,000 to 10,000 decisions, with replies that come at once."""

from benchmarks.common import batch
from benchmarks.server import serving

if __name__ == "__main__":
    with serving(0) as url:
        small, large = (batch(url, count) for count in (1000, 10_000))
    for key, unit in (("wall", "s"), ("megabytes", "MB")):
        print(f"{small[key]:.1f} {unit} to {large[key]:.1f} {unit}: {large[key] / small[key]:.2f} times")
