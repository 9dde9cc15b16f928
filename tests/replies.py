"""Scripted replies that keep each role's rules. They take a wire call or an adapter's request alike."""

import json
import re

QUOTE = "the CSV file lost 3 rows"
DECISION = {
    "id": "billing",
    "question": "Which store should the billing service use?",
    "context": "Billing appends invoices to a file.",
    "options": [
        {"id": "postgres", "description": "Move to PostgreSQL"},
        {"id": "keep-csv", "description": "Keep the CSV file", "status_quo": True},
    ],
    "evidence": [
        {"id": "E1", "label": "measured", "text": "With 30 writers the CSV file lost 3 rows."},
        {"id": "E2", "label": "heuristic", "text": "Files are simple to back up."},
    ],
}

CODE = 'class L:\n    def __init__(self):  \n\t\tself.a = "<b>&amp;</b> ```"\n\n    wide = "' + "x " * 80 + '"\n'
ANSWER = f"# The limiter\n\nUse **one** `INCR`.\n\n````python\n{CODE}````\n\n1. Run:\n   ```sh\n   make test\n   ```"

_SIGNS = {
    "outcome_quote": "drafter",
    "exhibits": "investigator",
    "assessments": "assessor",
    "decisive_evidence": "member",
    "ranking": "reviewer",
    "checked_claims": "chair",
    "consequential": "triage",
    "leading_option": "axes",
    "axes": "inline",
    "counterpoint": "advocate",
    "examinations": "examiner",
    "rebuttals": "arbiter",
    "findings": "finder",
    "edits": "writer",
    "objections": "critic",
    "severity": "skeptic",
    "verdict": "claim_skeptic",
    "reason": "voter",
    "reasoning": "solver",
    "response": "aggregator",
}


def role_of(call):
    fields = call.schema["properties"] if call.schema else re.findall(r'^  "(\w+)":', call.text, re.MULTILINE)
    return next(role for sign, role in _SIGNS.items() if sign in fields)


def options_in(call):
    return [json.loads(found) for found in re.findall(r'^Option ("(?:[^"\\]|\\.)*")', call.text, re.MULTILINE)]


def labels_in(call, noun="Response"):
    return re.findall(rf"^(?:## )?({noun} [A-Z]+)\b", call.text, re.MULTILINE)


def member(call, **changes):
    return {
        "option": next(iter(options_in(call)), None),
        "recommendation": "Move, because rows are being lost.",
        "decisive_evidence": [
            {"claim": "Rows are lost.", "evidence_id": "E1", "evidence_label": "measured", "quote": QUOTE}
        ],
        "conflicts_and_gaps": [],
        "assumptions": [],
        "risks_and_dissent": ["The move takes time."],
        "decision_changers": ["A lock that stops the loss."],
        "confidence": "high",
        "confidence_basis": "It was measured.",
    } | changes


def reviewer(call, **changes):
    labels = sorted(labels_in(call))
    evaluations = [
        {"label": label, "strengths": ["Cites a test."], "weaknesses": ["Is brief."], "unsupported_claims": []}
        for label in labels
    ]
    return {"evaluations": evaluations, "material_disagreements": [], "ranking": labels, "confidence": "high"} | changes


def chair(call, **changes):
    return {
        "checked_claims": [{"claim": "Rows are lost.", "evidence_id": "E1", "quote": QUOTE, "holds": True}],
        "option": next(iter(options_in(call)), None),
        "recommendation": "Move the invoices to a database.",
        "dissent": ["A file is simpler."],
        "unresolved_disagreements": [],
        "decision_changers": ["A single writer."],
        "confidence": "high",
    } | changes


def investigator(call, **changes):
    return {"lookups": [], "exhibits": []} | changes


def triage(call, **changes):
    return {"consequential": True, "unresolved": True, "evidence_sufficient": True} | changes


AXES = ["Durability", "Running burden", "Migration effort", "Query power", "Audit trail", "Team skills"]


def axis_of(call):
    return next(name for name in AXES if f'"name": "{name}"' in call.text)


def axes(call, count=4, **changes):
    derived = [{"name": name, "definition": f"How the options fare on point {n}."} for n, name in enumerate(AXES)]
    return {"axes": derived[:count], "leading_option": next(iter(options_in(call)), None)} | changes


def inline(call, **changes):
    weighed = [axis | {"reason": "It is safer.", "option": options_in(call)[0]} for axis in axes(call)["axes"]]
    return {"axes": weighed, "decision_changer": "A single writer."} | changes


def advocate(call, **changes):
    return {
        "option": options_in(call)[0],
        "reason": f"On {axis_of(call)}, argument number {AXES.index(axis_of(call))} says that rows are being lost.",
        "counterpoint": "The move takes time.",
        "decision_changer": f"A lock that stops loss {AXES.index(axis_of(call))}.",
    } | changes


def examiner(call, **changes):
    found = {"weakness": "It leans on one test.", "grade": "minor", "corroboration": "Rows were lost."} | changes
    return {"examinations": [{"label": label} | found for label in labels_in(call, "Argument")]}


def arbiter(call, **changes):
    return {"rebuttals": [], "decision_changer": "Argument A"} | changes


def skeptic(call, **changes):
    cited = [{"file": "app.py", "line": 1}]
    return {
        "lookups": [],
        "reason": "I read it.",
        "citations": cited,
        "verdict": "UPHELD",
        "severity": "high",
    } | changes


def claim_skeptic(call, **changes):
    return {"reason": "I read it.", "citations": [{"evidence_id": "E1", "quote": QUOTE}], "verdict": "UPHELD"} | changes


def finder(call, **changes):
    return {"lookups": [], "findings": []} | changes


def open_in(call):
    return [int(number) for number in re.findall(r"^(\d+)\. \[open\]", call.text, re.MULTILINE)]


def writer(call, **changes):
    return {
        "lookups": [],
        "edits": [],
        "notes": [{"objection": n, "note": "It is right."} for n in open_in(call)],
    } | changes


def critic(call, **changes):
    return {"lookups": [], "objections": [], "corrected": open_in(call), "verdict": "pass"} | changes


def voter(call, **changes):
    return {"reason": "It is safer.", "option": min(options_in(call))} | changes


def assessor(call, **changes):
    return {"assessments": []} | changes


def drafter(call, **changes):
    options = [{"description": name, "status_quo": False, "chosen": False} for name in ("Post", "Email")]
    return {"question": "Which?", "context": "", "options": options, "quotes": [], "outcome_quote": None} | changes


def solver(call, **changes):
    return {"reasoning": "It adds up.", "answer": min(options_in(call), default="42")} | changes


def aggregator(call, **changes):
    return {"response": "It adds up.", "answer": min(options_in(call), default="42")} | changes


def in_turn(*replies):
    """A role's script that gives these changes, one a call, and sound replies after them."""
    left = list(replies)
    return lambda call: good(call, **left.pop(0)) if left else None


def good(call, **changes):
    return globals()[role_of(call)](call, **changes)


def by_role(**scripts):
    """A script that changes some roles' replies: by a dict of fields, or by a function of the call."""

    def script(call):
        own = scripts.get(role_of(call), {})
        return (own(call) if callable(own) else good(call, **own)) or good(call)

    return script


def looking(*turns, then):
    """A seat's script: a list of lookups for each turn, and then the changes to its answer, or a function for them."""

    def script(call):
        done = call.text.count("# What your lookups found")
        if done < len(turns):
            return good(call, lookups=turns[done])
        return good(call, **then(call) if callable(then) else then)

    return script


def results_in(call):
    """Names every result of a tool, a command or a search as an exhibit."""
    return {"exhibits": [{"path": path} for path in re.findall(r"Path: (result:\w+)", call.text)]}
