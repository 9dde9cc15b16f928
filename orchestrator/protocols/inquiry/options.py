"""The options that add an inquiry, and what they put into a brief."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from ...decisions import Label
from ...decisions.evidence_flags import split_label
from ...decisions.fields import as_list
from ...engine.lookups.servers import require_servers
from ...engine.protocol import Case
from ...engine.results import Disclosure
from ...errors import InputError
from ...settings import Config
from ...workspace import Tree
from ...workspace.lookups import outline
from ..options import option
from ..sandboxing import SandboxOptions
from .result import InquiryBrief

OUTLINE_CHARACTERS = 4000
SERVED = ("repo", "repo_label", "tools", "allow_run")


class InquiryOptions(SandboxOptions):
    repo: Path | None = option(None, "A folder of code or documents that seats look into first.", metavar="[LABEL:]DIR")
    repo_label: Label = option("unknown", "The evidence label of what they find there.")
    tools: Annotated[list[str], BeforeValidator(as_list)] = option(
        [], "An MCP server of the config, whose tools they may call. Repeatable.", flag="--tool", metavar="NAME"
    )
    allow_run: bool = option(False, "Let them run commands in the sandbox.")

    @property
    def inquiry_key(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(InquiryOptions.model_fields), exclude_defaults=True)

    def inquiry(self, case: Case) -> dict[str, Any]:
        """The fields of an `InquiryBrief`."""
        require_servers(case.config, self.tools)
        sandbox = self.sandbox_if(self.allow_run, case.config, "--allow-run")
        brief = {"packet": case.packet, "tools": list(dict.fromkeys(self.tools)), "sandbox": sandbox}
        if self.repo is None:
            return brief
        label, folder = split_label(str(self.repo), "--repo", self.repo_label)
        if not (root := Path(folder).expanduser()).is_dir():
            raise InputError(f"--repo {folder}: no such folder. For one file, use --evidence.")
        with Tree(case.snapshot(root, whole=bool(sandbox), documents=True)) as tree:
            if not tree.files:
                raise InputError(f"--repo {folder}: it holds no text, PDF or DOCX file that seats may read.")
            return brief | {
                "snapshot": tree.snapshot,
                "repo_label": label,
                "outline": outline(tree, OUTLINE_CHARACTERS),
            }


def notices(_: Config, brief: InquiryBrief) -> Iterator[Disclosure]:
    if brief.snapshot and brief.tools:
        message = (
            f"Investigators both read the folder and call {', '.join(brief.tools)}. A tool that reaches a network "
            "could be sent text from the folder, also at the bidding of something that they read."
        )
        yield Disclosure(code="may_send_out", message=message)
