"""Whether a result's answer is the expected one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from ..decisions.answers import last_number, plain
from ..store.batches import Batch
from ..store.records import ANSWERED
from ..values import digest
from .review import Line

Method = Literal["exact", "number", "judge"]
SAME = "same"


def answers_in(line: Mapping[str, Any]) -> list[str]:
    """Every short answer that a result on an open question holds: its own, and its seats'."""
    said = [line.get("answer"), *(line.get("tied") or ())]
    said += [vote.get("choice") for vote in (*(line.get("votes") or ()), *(line.get("poll") or {}).get("votes", ()))]
    said += [opinion.get("answer") for opinion in line.get("opinions") or ()]
    said += [change.get(end) for change in line.get("changes") or () for end in ("before", "after")]
    return list(dict.fromkeys(plain(each) for each in said if isinstance(each, str)))


def case_id(line: Mapping[str, Any], answer: str) -> str:
    return digest([line["question"], line["expected"], answer])[:20]


def cases(line: Line) -> Iterator[dict[str, Any]]:
    """The decisions that a judge gets for a result. It learns nothing of the model, the protocol or the reasons."""
    for answer in answers_in(line) if line["expected"] is not None and not line.get("options") else ():
        if answer and answer != plain(line["expected"]):
            texts = {"task": line["question"], "reference": line["expected"], "candidate": answer}
            yield {
                "id": case_id(line, answer),
                "question": "Is the candidate the same answer to the task as the reference, in whatever words?",
                "options": [SAME, "different"],
                "evidence": [{"id": name, "text": text} for name, text in texts.items()],
            }


@dataclass(frozen=True)
class Scorer:
    answer: str = "option"
    """The result's field that holds its answer."""
    method: Method = "exact"
    grades: Mapping[str, bool] = field(default_factory=dict)

    @classmethod
    async def of(cls, batch: Batch) -> Self:
        terms, grades = await batch.terms(), {}
        if judged := terms.get("judge"):
            async for item in Batch(batch.store, judged).items(results=True):
                if item.result and item.result["option"]:
                    grades[item.decision_id] = item.result["option"] == SAME
        return cls(terms.get("answer", "option"), terms.get("score", "exact"), grades)

    def scored(self, line: Line) -> Line:
        """The line with `correct`. On an open question, `right_answers` lists those of its answers that are right."""
        expected, has_ended = line["expected"], line["status"] in ANSWERED
        if expected is None or not has_ended:
            return line | {"correct": None}
        if line.get("options") or line.get(self.answer) is not None:
            return line | {"correct": line.get(self.answer) == expected}
        grades = {answer: self._grade(line, answer) for answer in answers_in(line)}
        if own := line.get("answer"):
            correct = grades[plain(own)]
        else:  # A tie is no answer. A whole text counts only if it is the very answer, and is otherwise not scored.
            correct = False if line.get("tied") else plain(line.get("recommendation") or "") == plain(expected) or None
        scored_by = "judge (model-labelled)" if self.method == "judge" else self.method
        return line | {"correct": correct, "right_answers": [a for a in grades if grades[a]], "scored_by": scored_by}

    def _grade(self, line: Line, answer: str) -> bool | None:
        if answer == plain(line["expected"]):
            return True
        if self.method == "number":
            return last_number(answer) == last_number(line["expected"])
        return self.grades.get(case_id(line, answer)) if self.method == "judge" else False
