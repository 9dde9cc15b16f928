"""`run.table`: the seating and the prompts of one run, which is all that a plan or a flow needs to make seats."""

from ..prompts.builder import PromptBuilder
from ..setup import Setup
from .seating import Seating


class Table(Seating, PromptBuilder):
    def __init__(self, setup: Setup, protocol: str, *, seed: str, rotation: int, rules: int | None = None) -> None:
        Seating.__init__(self, setup, rotation)
        PromptBuilder.__init__(self, setup, protocol, seed)
        self._rules: int = setup.prompts.protocols[protocol]["rules"] if rules is None else rules
        self.rules_were_read = False

    @property
    def rules(self) -> int:
        """The version of its protocol's rules that the run began under."""
        self.rules_were_read = True
        return self._rules
