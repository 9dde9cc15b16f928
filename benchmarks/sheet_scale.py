"""Polls of one model over 10,000 and 100,000 CSV rows that share a policy: peak memory, and the store's size."""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import COUNCIL, measured
from benchmarks.server import serving


def run(url, count, rules):
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "policy.txt").write_text("".join(f"Rule {n:05}: pay no late vendor twice.\n" for n in range(rules)))
        with (folder / "rows.csv").open("w") as file:
            file.writelines(["Vendor,Spend\n", *(f"V{n},{n}\n" for n in range(count))])
        provider = {"base_url": url, "detect_cut_prompts": False}
        (folder / "c.json").write_text(json.dumps({"pool": ["lab/alpha-1"], "providers": {"lab": provider}}))
        shared = ["--question", "Approve?", "--option", "approve", "--option", "reject", "--evidence", "policy.txt"]
        flags = ["--protocol", "poll", "--config", "c.json", "--store", "s.db", "--out", "out.csv", "--quiet"]
        figures = measured([*COUNCIL, "batch", "rows.csv", *shared, *flags], cwd=folder)
        size = (folder / "s.db").stat().st_size / count / 1000
    print(
        f"{count:,} rows: {figures['wall']:.0f} s, {figures['megabytes']:.0f} MB at most, {size:.1f} kB stored a row."
    )
    return figures["megabytes"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="?", type=int, default=100_000, help="rows of the larger batch")
    parser.add_argument("--rules", type=int, default=5300, help="lines of the policy; the default makes 200 kB")
    chosen = parser.parse_args()
    with serving(0) as url:
        small, large = (run(url, count, chosen.rules) for count in (10_000, chosen.rows))
    print(f"The larger took {large / small:.2f} times the memory.")
