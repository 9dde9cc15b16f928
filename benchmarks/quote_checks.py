"""The CPU of a council on 9 MB of Markdown evidence, with one citation a seat and with ten. Half of them are false."""

import asyncio
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from orchestrator import ScriptedProvider, run_council
from tests.replies import by_role

RUNS = 3
LINE = "- Run {0} took **{0} s**, as [the log](https://example.com/{0}) shows, at 85–90% load.\n"


def cpu_seconds(citations):
    text = "".join(LINE.format(n) for n in range(100_000))
    quotes = [f"Run {n} took {n + n % 2} s, as the log shows" for n in range(91_000, 91_000 + citations)]
    cited = [{"claim": "It is slow.", "evidence_id": "E1", "quote": quote} for quote in quotes]
    script = by_role(
        member={"decisive_evidence": [each | {"evidence_label": "unknown"} for each in cited]},
        chair={"checked_claims": [each | {"holds": True} for each in cited]},
    )
    decision = {"question": "Which?", "options": ["a", "b"], "evidence": [text]}
    with TemporaryDirectory() as folder:
        given = {"models": ["x/a"], "providers": {"x": ScriptedProvider(script)}, "store": Path(folder, "council.db")}
        began = time.process_time()
        result = asyncio.run(run_council(decision, **given))
    assert len(text.encode()) > 9e6
    assert [claim.verified for claim in result.claims] == [n % 2 == 0 for n in range(citations)]
    return time.process_time() - began


if __name__ == "__main__":
    one, ten = map(min, zip(*((cpu_seconds(1), cpu_seconds(10)) for _ in range(RUNS)), strict=True))
    print(f"One citation a seat: {one:.1f} s of CPU. Ten: {ten:.1f} s, which is {ten / one:.2f} times that.")
