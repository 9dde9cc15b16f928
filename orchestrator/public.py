"""The public API, which `orchestrator` exports flat. Every other module is private."""

from .analysis.result import Comparison as Comparison
from .api.audit import export_run as export_run, verify_run as verify_run
from .api.batch import (
    batch_rows as batch_rows,
    cancel_batch as cancel_batch,
    list_batches as list_batches,
    run_batch as run_batch,
)
from .api.batch_options import BatchOptions as BatchOptions
from .api.built_in import (
    RefuteOptions as RefuteOptions,
    ReviseOptions as ReviseOptions,
    estimate_council as estimate_council,
    estimate_panel as estimate_panel,
    estimate_refutation as estimate_refutation,
    estimate_revision as estimate_revision,
    gate as gate,
    refute as refute,
    revise as revise,
    run_council as run_council,
    run_panel as run_panel,
)
from .api.comparison import compare as compare
from .api.doctor import Diagnosis as Diagnosis, doctor as doctor
from .api.ledger import (
    LedgerBrief as LedgerBrief,
    RecordedTurn as RecordedTurn,
    ledger_brief as ledger_brief,
    ledger_objections as ledger_objections,
    ledger_record as ledger_record,
    ledger_show as ledger_show,
)
from .api.resuming import resume_run as resume_run
from .api.ruling import Ruled as Ruled, rule as rule
from .api.running import (
    DryRun as DryRun,
    Options as Options,
    convene as convene,
    estimate_run as estimate_run,
    run_protocol as run_protocol,
)
from .api.sequels import follow_up as follow_up, revisit as revisit
from .api.session import Session as Session, open_session as open_session
from .api.spending import Spending as Spending, cost as cost
from .api.stored import delete_run as delete_run, list_runs as list_runs, load_result as load_result
from .api.study import StudyResult as StudyResult, run_study as run_study
from .api.worker import run_worker as run_worker
from .batch.result import BatchResult as BatchResult, Progress as Progress
from .decisions import (
    Decision as Decision,
    Packet as Packet,
    build_packet as build_packet,
    read_decision as read_decision,
)
from .document import Bullets as Bullets, Code as Code, Grid as Grid, Heading as Heading, Paragraph as Paragraph
from .engine.audit.verification import Verification as Verification
from .engine.calls.provider import (
    Endpoint as Endpoint,
    Message as Message,
    Provider as Provider,
    ProviderError as ProviderError,
    Reply as Reply,
    Request as Request,
    Tokens as Tokens,
)
from .engine.events import Event as Event
from .engine.lookups.toolbox import Toolbox as Toolbox
from .engine.money.estimates import Estimate as Estimate, Step as Step
from .engine.prompts.blinding import lettered as lettered
from .engine.protocol import Case as Case, Protocol as Protocol
from .engine.replies.parsing import InvalidReplyError as InvalidReplyError
from .engine.results import (
    Disclosure as Disclosure,
    Prose as Prose,
    Result as Result,
    SeatRecord as SeatRecord,
    Usage as Usage,
)
from .engine.rounds.run import Run as Run
from .engine.rounds.seats import Answer as Answer, Round as Round, Seat as Seat
from .errors import (
    ConflictError as ConflictError,
    CouncilError as CouncilError,
    InputError as InputError,
    NotFoundError as NotFoundError,
    StoreError as StoreError,
)
from .protocols.council.result import CouncilResult as CouncilResult
from .protocols.draft import DraftResult as DraftResult
from .protocols.panel.result import PanelResult as PanelResult
from .protocols.poll.result import PollResult as PollResult
from .protocols.poll.rules import Weights as Weights
from .protocols.refutation.findings import Finding as Finding
from .protocols.refutation.result import (
    GateReport as GateReport,
    Hop as Hop,
    RefutationResult as RefutationResult,
    Tested as Tested,
)
from .protocols.revision.result import Dispatch as Dispatch, Revision as Revision, RevisionResult as RevisionResult
from .providers.scripted import ScriptedProvider as ScriptedProvider  # type: ignore[import-not-found]
from .reports.formats import render as render, render_comparison as render_comparison
from .settings import Config as Config
from .store import RunInfo as RunInfo
from .store.batches import BatchInfo as BatchInfo
from .store.ledger import Objection as Objection
from .workspace import Lookup as Lookup, Snapshot as Snapshot, Tree as Tree
