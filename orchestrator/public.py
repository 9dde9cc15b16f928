"""The public API, which `orchestrator` exports flat. Every other module is private."""

from .analysis.result import Comparison
from .api.audit import export_run, verify_run
from .api.batch import batch_rows, cancel_batch, list_batches, run_batch
from .api.batch_options import BatchOptions
from .api.comparison import compare
from .api.council import estimate_council, run_council
from .api.doctor import Diagnosis, doctor
from .api.ledger import LedgerBrief, RecordedTurn, ledger_brief, ledger_objections, ledger_record, ledger_show
from .api.panel import estimate_panel, run_panel
from .api.refutation import RefuteOptions, estimate_refutation, gate, refute
from .api.resuming import resume_run
from .api.revision import ReviseOptions, estimate_revision, revise
from .api.running import DryRun, Options, convene, estimate_run, run_protocol
from .api.session import Session, open_session
from .api.stored import delete_run, list_runs, load_result
from .api.worker import run_worker
from .batch.result import BatchResult, Progress
from .decisions import Decision, Packet, build_packet, read_decision
from .document import Bullets, Code, Grid, Heading, Paragraph
from .engine.audit.verification import Verification
from .engine.calls.provider import Endpoint, Message, Provider, ProviderError, Reply, Request, Tokens
from .engine.events import Event
from .engine.money.estimates import Estimate, Step
from .engine.prompts.blinding import lettered
from .engine.protocol import Case, Protocol
from .engine.replies.parsing import InvalidReplyError
from .engine.results import Disclosure, Prose, Result, SeatRecord, Usage
from .engine.rounds.run import Run
from .engine.rounds.seats import Answer, Round, Seat
from .errors import ConflictError, CouncilError, InputError, NotFoundError, StoreError
from .protocols.council.result import CouncilResult
from .protocols.panel.result import PanelResult
from .protocols.poll.result import PollResult
from .protocols.poll.rules import Weights
from .protocols.refutation.findings import Finding
from .protocols.refutation.result import GateReport, Hop, RefutationResult, Tested
from .protocols.revision.result import Dispatch, Revision, RevisionResult
from .providers.scripted import ScriptedProvider  # type: ignore[import-not-found]  # a mapped folder
from .reports.formats import render, render_comparison
from .settings import Config
from .store import RunInfo
from .store.batches import BatchInfo
from .store.ledger import Objection

__all__ = [
    "Answer",
    "BatchInfo",
    "BatchOptions",
    "BatchResult",
    "Bullets",
    "Case",
    "Code",
    "Comparison",
    "Config",
    "ConflictError",
    "CouncilError",
    "CouncilResult",
    "Decision",
    "Diagnosis",
    "Disclosure",
    "Dispatch",
    "DryRun",
    "Endpoint",
    "Estimate",
    "Event",
    "Finding",
    "GateReport",
    "Grid",
    "Heading",
    "Hop",
    "InputError",
    "InvalidReplyError",
    "LedgerBrief",
    "Message",
    "NotFoundError",
    "Objection",
    "Options",
    "Packet",
    "PanelResult",
    "Paragraph",
    "PollResult",
    "Progress",
    "Prose",
    "Protocol",
    "Provider",
    "ProviderError",
    "RecordedTurn",
    "RefutationResult",
    "RefuteOptions",
    "Reply",
    "Request",
    "Result",
    "ReviseOptions",
    "Revision",
    "RevisionResult",
    "Round",
    "Run",
    "RunInfo",
    "ScriptedProvider",
    "Seat",
    "SeatRecord",
    "Session",
    "Step",
    "StoreError",
    "Tested",
    "Tokens",
    "Usage",
    "Verification",
    "Weights",
    "batch_rows",
    "build_packet",
    "cancel_batch",
    "compare",
    "convene",
    "delete_run",
    "doctor",
    "estimate_council",
    "estimate_panel",
    "estimate_refutation",
    "estimate_revision",
    "estimate_run",
    "export_run",
    "gate",
    "ledger_brief",
    "ledger_objections",
    "ledger_record",
    "ledger_show",
    "lettered",
    "list_batches",
    "list_runs",
    "load_result",
    "open_session",
    "read_decision",
    "refute",
    "render",
    "render_comparison",
    "resume_run",
    "revise",
    "run_batch",
    "run_council",
    "run_panel",
    "run_protocol",
    "run_worker",
    "verify_run",
]
