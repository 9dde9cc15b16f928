"""The packet: all that a seat may know of a decision, frozen and hashed."""

from functools import cached_property
from typing import get_args

from ..values import Label as Label, Value, digest

LABELS: tuple[Label, ...] = get_args(Label)

NONE = "none"
UNKNOWN = "unknown"
CONTEXT = "context"
LISTS = (
    *("in_scope", "out_of_scope", "constraints", "success_criteria", "guardrails", "priorities", "authority"),
    *("assumptions", "unknowns", "disagreements", "falsifiers", "rubric"),
)


class Option(Value):
    id: str
    description: str = ""
    status_quo: bool = False
    label: Label = "unknown"


class Evidence(Value):
    id: str
    text: str
    label: Label = "unknown"
    file: str | None = None
    notice: str | None = None
    """What was not read from the file, such as its figures."""
    origin: str | None = None
    """Where an exhibit was copied from."""
    shared: bool = False
    """Whether every row of a batch has it. It then opens the prompt, to be cached, and is stored once."""


class Source(Value):
    id: str
    path: str
    text: str
    sha256: str
    revision: str | None = None
    label: Label = "unknown"


class Packet(Value):
    """It holds no `expected`, tags, `leading` or decision id, so no prompt can show them."""

    question: str
    context: str = ""
    options: tuple[Option, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    sources: tuple[Source, ...] = ()
    in_scope: tuple[str, ...] = ()
    out_of_scope: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    success_criteria: tuple[str, ...] = ()
    guardrails: tuple[str, ...] = ()
    priorities: tuple[str, ...] = ()
    authority: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    unknowns: tuple[str, ...] = ()
    disagreements: tuple[str, ...] = ()
    falsifiers: tuple[str, ...] = ()
    rubric: tuple[str, ...] = ()
    language: str | None = None

    @property
    def digest(self) -> str:
        # Defaults are left out, so that a field added later changes no stored digest.
        return digest(self.model_dump(exclude_defaults=True))

    @cached_property
    def citable(self) -> dict[str, Evidence]:
        """The evidence, the sources, the options and the context, by id."""
        items = [
            *self.evidence,
            *(Evidence(id=s.id, text=s.text, label=s.label, file=s.path) for s in self.sources),
            *(Evidence(id=o.id, text=o.description, label=o.label) for o in self.options),
            *([Evidence(id=CONTEXT, text=self.context)] if self.context else []),
        ]
        return {item.id: item for item in items}

    @cached_property
    def named(self) -> dict[str, Evidence]:
        """The question and each list, by field name. The id is that name, or `packet.NAME` where the user took it."""
        texts = {name: "- " + "\n- ".join(lines) for name in LISTS if (lines := getattr(self, name))}
        taken = {name.casefold() for name in self.citable}
        return {
            name: Evidence(id=f"packet.{name}" if name in taken else name, text=text)
            for name, text in {"question": self.question, **texts}.items()
        }

    @cached_property
    def parts(self) -> dict[str, Evidence]:
        """Everything that a seat may cite, by id."""
        return self.citable | {item.id: item for item in self.named.values() if item.id not in self.citable}

    @cached_property
    def words(self) -> str:
        """All that the user wrote. Blinding leaves these words alone."""

        def texts(data: object) -> list[str]:
            if isinstance(data, dict | list | tuple):
                parts = data.values() if isinstance(data, dict) else data
                return [text for part in parts for text in texts(part)]
            return [data] if isinstance(data, str) else []

        return "\n".join(texts(self.model_dump(exclude_defaults=True, exclude={"rubric"})))

    @property
    def answers(self) -> tuple[str, ...]:
        """What a seat may give as its `option`."""
        return tuple(dict.fromkeys([*(option.id for option in self.options), NONE, UNKNOWN]))

    def resolve(self, answer: str | None) -> str | None:
        """Turn the answer `none` into the status quo option's id, if there is such an option."""
        if answer == NONE:
            return next((option.id for option in self.options if option.status_quo), NONE)
        return answer
