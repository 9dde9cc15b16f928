"""The results in a SARIF 2.1.0 log, as the data of findings."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote, urljoin

from ...errors import InputError
from ...values import canon, sha256

Json = Mapping[str, Any]
Relative = Callable[[str], str]
"""Gives a path as the tree names it, so that an id is the same in every checkout."""

MOST_STEPS = 40

_LEVELS = {"error": "high", "warning": "med", "note": "low", "none": "info"}
_SCORES = ((9.0, "critical"), (7.0, "high"), (4.0, "med"), (0.1, "low"), (0.0, "info"))
_WORDS = {word: word for _, word in _SCORES} | {"medium": "med", "moderate": "med", "informational": "info"} | _LEVELS
_MALFORMED = (KeyError, IndexError, TypeError, AttributeError, ValueError)


def from_sarif(log: Json, where: str, relative: Relative) -> Iterator[tuple[str, dict[str, Any]]]:
    if log.get("version", "2.1.0") != "2.1.0" or not isinstance(log["runs"], list):
        raise InputError(f"{where}: only SARIF 2.1.0 is read, with a list of runs. Have the tool write that.")
    taken: Counter[str] = Counter()
    for run_number, run in enumerate(log["runs"]):
        place = f"{where}, runs[{run_number}]"
        try:
            failed = any(call.get("executionSuccessful") is False for call in run.get("invocations") or ())
            if run.get("results") is None or (failed and not run["results"]):
                raise InputError(
                    f"{place}: the tool did not finish, so an empty list would prove nothing. Run it again."
                )
            tools = [run["tool"]["driver"], *run["tool"].get("extensions", ())]
            rules = {rule["id"]: rule for tool in reversed(tools) for rule in tool.get("rules") or ()}
            for number, result in enumerate(run["results"]):
                place = f"{where}, runs[{run_number}].results[{number}]"
                if result.get("kind") in ("pass", "notApplicable") or result.get("baselineState") == "absent":
                    continue
                finding = _finding(run, rules, result, relative)
                taken[finding["id"]] += 1
                if (count := taken[finding["id"]]) > 1:  # two like lines share a fingerprint
                    finding["id"] += f"-{count}"
                yield place, finding
        except _MALFORMED as error:
            cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
            raise InputError(f"{place}: this is not valid SARIF ({cause}).") from None


def _finding(run: Json, rules: Json, result: Json, relative: Relative) -> dict[str, Any]:
    driver = run["tool"]["driver"]
    rule_id = result.get("ruleId") or result.get("rule", {}).get("id")
    if not rule_id and result.get("ruleIndex", -1) >= 0:
        rule_id = driver["rules"][result["ruleIndex"]]["id"]
    rule = rules.get(rule_id, {})
    physical = [each["physicalLocation"] for each in result.get("locations") or () if "physicalLocation" in each]
    places = [_place(run, each) for each in physical]
    claim = _message(result["message"], rule)
    if not claim.strip():
        raise ValueError("its message is empty")
    steps = [(_place(run, each["physicalLocation"]), each) for each in _related(result)]
    statuses = [each.get("status", "accepted") for each in result.get("suppressions") or ()]
    files = [relative(place["file"]) for place in places]
    regions = [[each.get("region", {}).get(key) for key in ("startLine", "startColumn")] for each in physical]
    identity = result.get("fingerprints") or [result.get("partialFingerprints") or [regions, claim], files]
    name = re.sub(r"[^\w./-]+", "_", rule_id or "result")[-80:]
    return {
        "id": f"{name}-{sha256(driver['name'], canon(identity))[:10]}",
        "severity": _severity(result, rule),
        "kind": rule_id,
        "claim": "\n".join([claim, *(_step(*step, relative) for step in steps)]),
        "citations": places + [place for place, _ in steps if place not in places],
        "suppressed_in_sarif": set(statuses) == {"accepted"},
        "author": driver["name"],
    }


def _related(result: Json) -> list[Json]:
    """The related locations, and the steps of the first code flow. Of a long flow, its two ends."""
    threads = [thread for flow in (result.get("codeFlows") or ())[:1] for thread in flow["threadFlows"]]
    steps = [each.get("location") or {} for thread in threads for each in thread["locations"]]
    placed = [
        each
        for each in (*(result.get("relatedLocations") or ()), *steps)
        if "artifactLocation" in each.get("physicalLocation", {})
    ]
    return placed if len(placed) <= MOST_STEPS else placed[: MOST_STEPS // 2] + placed[-MOST_STEPS // 2 :]


def _step(place: Json, location: Json, relative: Relative) -> str:
    number = f" ({location['id']})" if "id" in location else ""
    note = (location.get("message") or {}).get("text")
    return f"Related{number}: {relative(place['file'])}:{place['line'] or 1}" + (f", {note}" if note else "")


def _severity(result: Json, rule: Json) -> str:
    for holder in (result, rule):
        if (score := (holder.get("properties") or {}).get("security-severity")) not in (None, ""):
            if word := _WORDS.get(str(score).strip().lower()):
                return word
            if not 0 <= float(score) <= 10:
                raise ValueError(f"security-severity {score} is not from 0 to 10")
            return next(severity for least, severity in _SCORES if float(score) >= least)
    return _LEVELS[result.get("level") or rule.get("defaultConfiguration", {}).get("level") or "warning"]


def _message(message: Json, rule: Json) -> str:
    text = message.get("text") or message.get("markdown") or ""
    if not text and "id" in message:
        text = rule["messageStrings"][message["id"]]["text"]
    arguments = message.get("arguments")
    return re.sub(r"\{(\d+)\}", lambda found: str(arguments[int(found[1])]), text) if arguments else str(text)


def _place(run: Json, location: Json) -> dict[str, Any]:
    artifact = location["artifactLocation"]
    if "uri" not in artifact:
        artifact = run["artifacts"][artifact["index"]]["location"]
    base = run.get("originalUriBaseIds", {}).get(artifact.get("uriBaseId"), {}).get("uri")
    uri = urljoin(base, artifact["uri"]) if base else artifact["uri"]
    region = location.get("region", {})
    file = unquote(re.sub(r"^file:(//(localhost)?)?", "", uri))
    return {"file": file, "line": region.get("startLine"), "end_line": region.get("endLine")}
