import shutil

import pytest

from orchestrator import InputError, estimate_council, render, resume_run, run_council, run_panel, verify_run
from tests.formats.test_attachments import pdf
from tests.lab import codes, priced, said, store_path
from tests.loopback import Error
from tests.replies import DECISION, by_role, good, looking, results_in, role_of
from tests.trees import project

FACT = "The ledger accepts one writer at a time."
NOTES = "".join(f"Note {n}.\n" for n in range(1, 20)) + f"{FACT}\n" + "The end.\n" * 5
READ = {"kind": "read", "path": "docs/notes.md"}
CITING = {"checked_claims": [{"claim": "One writer.", "evidence_id": "X1", "quote": FACT, "holds": True}]}


def lines(first, last, path="docs/notes.md"):
    return {"path": path, "start_line": first, "end_line": last}


@pytest.fixture
def repo(tmp_path):
    return project(tmp_path / "repo", {"docs/notes.md": NOTES, ".env": "PASSWORD=swordfish"})


@pytest.fixture
def inquire(lab, repo):
    async def run(lookups, exhibits, config=None, **more):
        then = exhibits if callable(exhibits) else {"exhibits": exhibits}
        lab.script = by_role(investigator=looking(lookups, then=then), chair=CITING)
        result = await run_council(DECISION, **{"repo": repo} | more, config=lab.config(**config or {}))
        shutil.rmtree(repo)
        checked = await verify_run(result.run_id)
        assert (checked.problems, checked.replayed) == ((), True)
        return result

    return run


async def test_one_fact_in_2000_files_is_found_quoted_and_verified_without_the_tree(lab, repo, inquire):
    project(repo, {f"src/p{n % 40}/m{n}.py": f"def writer_{n}():\n    return {n}\n" for n in range(2000)})
    result = await inquire([{"kind": "find", "pattern": "ledger writers accepted"}], [lines(20, 20)])

    assert (result.status, [exhibit.text for exhibit in result.inquiry.exhibits]) == ("complete", [FACT])
    assert result.claims[0].verified
    assert "docs/notes.md:20" in render(result, "text").partition("Exhibits")[0]
    assert "src/p7/ (50 files)" in lab.of("investigator")[0].text
    assert all(FACT in call.text for call in lab.of("member", "reviewer", "chair"))
    assert not list(store_path().parent.rglob("*.snapshot"))


async def test_without_the_flags_there_are_six_calls(lab):
    result = await run_council(DECISION, config=lab.config())

    assert sorted(map(role_of, lab.calls)) == ["chair", *["member"] * 3, *["reviewer"] * 2]
    assert result.inquiry is None


async def test_overlaps_merge_and_the_rest_is_dropped_openly(lab, inquire):
    named = [lines(18, 20), lines(19, 22), lines(1, 2, "app.py"), lines(1, 1, "Choose keep-csv"), lines(1, 1, ".env")]
    result = await inquire(
        [READ, {"kind": "read", "path": ".env"}], [*named, lines(1, 15)], {"inquiry": {"exhibit_characters": 100}}
    )

    assert [(each.start_line, each.end_line) for each in result.inquiry.exhibits] == [(18, 22)]
    for reason in ("app.py:1-2 (no lookup of that seat", "Choose keep-csv", "credentials", "1-15 (there was no room"):
        assert reason in said(result, "exhibits_dropped")
    assert not any("Choose keep-csv" in call.text for call in lab.of("member", "reviewer", "chair"))
    assert not any("swordfish" in call.text for call in lab.calls)


async def test_a_whole_search_is_an_exhibit_with_the_users_label(inquire, repo):
    result = await inquire([{"kind": "search", "pattern": "def step_[12]"}], results_in, repo=f"contract:{repo}")

    (exhibit,) = result.inquiry.exhibits
    assert (exhibit.text, exhibit.label) == ("app.py:6| def step_1():\napp.py:10| def step_2():", "contract")


async def test_a_pdf_is_searched_and_cited_by_page(inquire, repo):
    project(repo, {"docs/terms.pdf": pdf("Nothing here.", "Refunds take ninety days.")})
    result = await inquire([{"kind": "search", "pattern": "Refunds"}], [{"path": "docs/terms.pdf"}])

    assert [(each.text, each.page) for each in result.inquiry.exhibits] == [("Refunds take ninety days.", 2)]


async def test_the_decisions_own_file_is_not_in_the_tree(lab, repo):
    project(repo, {"decision.yaml": "question: Which?\noptions: [a, b]\nexpected: b\n"})
    lab.script = by_role(investigator=looking([{"kind": "search", "pattern": "expect.d"}], then={}))
    await run_council(repo / "decision.yaml", repo=repo, config=lab.config())

    assert len(lab.of("investigator")) == 6
    assert not any("expected: b" in call.text for call in lab.calls)


async def test_a_lost_investigator_degrades_the_run(lab, repo):
    lab.script = by_role(investigator=lambda call: Error(400, "No.") if "operational trade-offs" in call.text else None)
    result = await run_council(DECISION, repo=repo, config=lab.config())

    assert (result.status, result.option) == ("degraded", "postgres")
    assert "no_exhibits" in codes(result)


async def test_a_panel_inquires_after_consent_on_the_tree_as_it_was(lab, repo):
    lab.script = by_role(investigator=looking([READ], then={"exhibits": [lines(20, 20)]}))
    paused = await run_panel(DECISION, decision_domain="design", repo=repo, config=lab.config())
    assert (paused.status, lab.of("investigator")) == ("awaiting_consent", [])
    shutil.rmtree(repo)
    result = await resume_run(paused.run_id, consent_confirmed=True)

    assert [FACT in call.text for call in lab.of("advocate")] == [True] * 4
    assert (result.status, (await verify_run(result.run_id)).problems) == ("complete", ())


async def test_the_estimate_holds_the_inquiry_and_its_cap_takes_turns_off(lab, repo):
    async def planned(**limits):
        return (
            await estimate_council(DECISION, repo=repo, config=lab.config(models=priced(), inquiry=limits))
        ).estimate

    short, long = await planned(turns=1), await planned(turns=5)
    assert (short.calls, long.calls) == (6 + 3 * 2, 6 + 3 * 6)
    assert short.calls <= (await planned(max_cost=(long.cost_usd - short.cost_usd) / 2)).calls < long.calls
    with pytest.raises(InputError, match=r"inquiry\.max_cost"):
        await planned(max_cost=0.000001)
    assert not lab.calls


async def test_a_seat_that_never_stops_looking_is_bounded(lab, repo):
    lab.script = by_role(investigator=lambda call: good(call, lookups=[READ] * 20))
    result = await run_council(DECISION, repo=repo, config=lab.config(inquiry={"turns": 2}, substitute=False))

    assert (result.status, len(result.inquiry.looked_at)) == ("degraded", 3 * 2 * 8)


def test_a_folder_that_is_not_there_is_named(council, lab, tmp_path):
    ran = council("run", "--question=Which?", "--repo", tmp_path / "none", "--config", lab.config_file())

    assert (ran.code, "no such folder" in ran.err, lab.calls) == (2, True, [])
