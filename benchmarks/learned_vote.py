"""The learned vote less the best single judge, in points, on simulated judges.

Given a votes file and a decisions file, it also tries every panel that their models can form.
"""

import random
import sys
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from orchestrator.analysis.diversity import measure
from orchestrator.analysis.learning import learn
from orchestrator.analysis.study import Study
from tests.analysis.test_compare import simulated


def report(name, studies):
    gains = np.array(
        [
            learn(study, np.random.default_rng(0))[0].accuracy - max(m.accuracy for m in measure(study).models.values())
            for study in studies
        ]
    )
    print(
        f"{name}: {len(gains)} panels, mean {100 * gains.mean():+.1f}, worst {100 * gains.min():+.1f}, "
        f"{(gains.round(9) < -0.01).sum()} more than a point below"
    )


def worlds():
    for seed in range(100):
        pick = random.Random(seed)
        skills = [pick.uniform(0.45, 0.9) for _ in range(pick.randint(2, 7))]
        shape = {
            "options": pick.choice([2, 2, 3, 4]),
            "samples": pick.choice([1, 2]),
            "alike": pick.choice([0, 0.4, 0.8]),
        }
        yield simulated(skills, count=400, seed=seed, **shape)


if __name__ == "__main__":
    report("simulated", worlds())
    if sys.argv[1:]:
        whole = Study()
        whole.read_decisions(Path(sys.argv[2]))
        whole.read_votes(Path(sys.argv[1]))
        panels = (panel for size in range(2, len(whole.polled) + 1) for panel in combinations(whole.polled, size))
        report("recorded", (replace(whole, polled={model: whole.polled[model] for model in panel}) for panel in panels))
