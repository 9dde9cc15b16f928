import pytest

from orchestrator import refute, verify_run
from tests.trees import FINDING, project


@pytest.fixture
def repo(tmp_path):
    return project(tmp_path / "repo")


@pytest.fixture
def evidence(tmp_path):
    return tmp_path / "evidence"


@pytest.fixture
def attack(lab, repo, evidence):
    async def run(findings=(FINDING,), config=None, **more):
        given = {"task": "T", "repo": repo, "evidence_dir": evidence, "config": lab.config(**config or {})}
        result = await refute(findings, **given | more)
        assert (await verify_run(result.run_id)).problems == ()
        return result

    return run


@pytest.fixture
def command(lab, repo, evidence):
    return ["refute", "--repo", repo, "--task", "T", "--evidence-dir", evidence, "--config", lab.config_file()]
