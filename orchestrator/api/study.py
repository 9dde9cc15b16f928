"""A study from start to end: price its arms, run them as batches, and compare them."""

import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, Unpack

import anyio

from ..analysis.design import Arm, Design
from ..analysis.result import Comparison
from ..analysis.study import Study
from ..batch import output
from ..batch.out_file import file_digest
from ..batch.result import BatchResult, Progress
from ..engine.results import Disclosure
from ..errors import InputError, require_extra
from ..formats.documents import read_document
from ..formats.validation import validate
from ..formats.writing import Output, write_files
from ..protocols.options import fields_of
from ..protocols.registry import protocol_named
from ..store import Store
from ..store.batches import Batch
from ..values import Value, digest
from .batch import run_batch
from .running import Options, configure
from .stored import open_store

MANIFEST = "manifest.json"
_OF_A_BATCH = ("weights", "escalate_below", "escalate")
_PACKAGES = ("council-orchestrator", "anthropic", "openai", "genai-prices", "numpy", "scipy", "matplotlib")


class ArmRun(Value):
    arm: str
    repeat: int
    batch: BatchResult


class StudyResult(Value):
    status: Literal["planned", "finished", "stopped"]
    error: str | None = None
    runs: tuple[ArmRun, ...]
    calls_left: int
    cost_left_usd: float | None
    """The estimate for what had not ended when the command began."""
    max_cost: float | None
    disclosures: tuple[Disclosure, ...] = ()
    comparison: Comparison | None = None
    out: str | None = None

    def _repr_html_(self) -> str | None:
        return self.comparison._repr_html_() if self.comparison else None


@dataclass(frozen=True)
class _Job:
    name: str
    repeat: int
    run: Callable[..., Any]


async def run_study(
    file: Path | str,
    *,
    out: Path | str | None = None,
    arms: Sequence[str] = (),
    limit: int | None = None,
    dry_run: bool = False,
    on_progress: Callable[[Progress], object] | None = None,
    on_plan: Callable[[StudyResult], object] | None = None,
    **options: Unpack[Options],
) -> StudyResult:
    """Run a study's file. The same call again resumes. With `out`, the tables and figures go into that folder."""
    require_extra("research", "numpy", "scipy", "matplotlib")
    path, folder = Path(file), Path(out) if out else None
    design = validate(Design, read_document(path), str(path))
    if unknown := {*arms} - design.arms.keys():
        raise InputError(f"{path} has no arm {min(unknown)!r}, only {', '.join(design.arms)}.")
    if (
        folder
        and folder.exists()
        and not (folder.is_dir() and ((folder / MANIFEST).is_file() or not any(folder.iterdir())))
    ):
        raise InputError(f"--out {folder}: it exists, and is no study's output. Name a new folder.")
    caps = [each for each in (design.max_cost, configure(options).max_cost) if each is not None]
    budget = min(caps, default=None)
    jobs = [
        _Job(name, repeat, _batch_of(path, design, name, arm, repeat, limit, options))
        for repeat in range(design.repeats)
        for name, arm in design.arms.items()
        if name in arms or not arms
    ]

    batches: list[BatchResult] = [await _named(job, dry_run=True, max_cost=budget) for job in jobs]
    estimates = [each.estimate for each in batches if each.estimate]
    prices = [each.cost_usd for each in estimates]
    summary = partial(
        StudyResult,
        calls_left=sum(each.calls for each in estimates),
        cost_left_usd=None if None in prices else round(sum(filter(None, prices)), 6),
        max_cost=budget,
        disclosures=tuple(dict.fromkeys(notice for each in batches for notice in each.disclosures)),
    )

    def runs() -> tuple[ArmRun, ...]:
        return tuple(
            ArmRun(arm=job.name, repeat=job.repeat, batch=each) for job, each in zip(jobs, batches, strict=True)
        )

    planned = summary(status="planned", runs=runs())
    if dry_run:
        return planned
    if on_plan:
        on_plan(planned)
    for place, job in enumerate(jobs):
        elsewhere = sum(each.charged_usd for other, each in enumerate(batches) if other != place)
        left = None if budget is None else max(0, budget - elsewhere)
        batches[place] = ended = await _named(job, max_cost=left, on_progress=on_progress)
        if ended.status != "finished":
            return summary(status="stopped", runs=runs(), error=f"Arm {job.name}: {ended.error or ended.status}")

    async with open_store(options) as store:
        made, manifest = await _compared(store, design, runs())
    if folder:
        from ..reports.study import files

        manifest["data_sha256"] = file_digest(path.parent / design.data.path)
        written = await anyio.to_thread.run_sync(files, made, manifest)
        write_files([Output(path=folder / name, text=text) for name, text in written.items()], force=True)
    return summary(status="finished", runs=runs(), comparison=made, out=folder and str(folder))


def _batch_of(
    path: Path, design: Design, name: str, arm: Arm, repeat: int, limit: int | None, options: Options
) -> Callable[..., Any]:
    known = {*fields_of(protocol_named(arm.protocol)), *_OF_A_BATCH}
    own: dict[str, Any] = {key.replace("-", "_"): value for key, value in arm.options.items()}
    if unknown := own.keys() - known:
        raise InputError(
            f"{path}: arms.{name}: a {arm.protocol} has no option {min(unknown)!r}, only {', '.join(sorted(known))}."
        )
    if "weights" in own:
        own["weights"] = path.parent / str(own["weights"])
    data = design.data.model_dump(exclude={"path"}) | ({"limit": limit} if limit else {})
    models = {"models": arm.pool or design.pool, "chair": arm.chair}
    given = {**options, **{key: value for key, value in models.items() if value}, **data, **own}
    given |= {"seed": f"{design.seed}-{repeat}", "samples": arm.samples, "pool_samples": True}
    return partial(run_batch, path.parent / design.data.path, protocol=arm.protocol, **given)


async def _named(job: _Job, **more: Any) -> Any:
    try:
        return await job.run(**more)
    except InputError as error:
        raise InputError(f"Arm {job.name}: {error}") from None


async def _compared(store: Store, design: Design, runs: Sequence[ArmRun]) -> tuple[Comparison, dict[str, Any]]:
    from ..analysis import comparison

    study, about, batches = Study(), {}, []
    for run in runs:
        batch, arm = Batch(store, run.batch.batch_id), design.arms[run.arm]
        async for row in output.rows(batch):
            study.add(row, run.arm, source=batch.id)
        (setup_digest,) = (await batch.terms())["panels"].values()
        setup = await store.setup(setup_digest)
        options = arm.options | ({"samples": arm.samples} if arm.samples > 1 else {})
        about[run.arm] = {"protocol": arm.protocol, "models": tuple(setup["config"]["pool"]), "options": options}
        used = setup["protocols"][arm.protocol]
        prompts = {name: digest(setup["prompts"][name]) for name in used["templates"]}
        batches.append(
            {"arm": run.arm, "batch": batch.id, "seed": f"{design.seed}-{run.repeat}", **about[run.arm]}
            | {"rules": used["rules"], "prompts": prompts, "config": setup["config"].get("models", {})}
        )
    work = partial(comparison.compare, study, with_learning=False, seed=design.seed, with_baselines=False)
    made = await anyio.to_thread.run_sync(work)
    entries = tuple(each.model_copy(update=about[each.name]) for each in made.entries)
    versions = {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}}
    manifest = {"format": 1, "design": design.model_dump(mode="json"), "versions": versions, "batches": batches}
    return made.model_copy(update={"entries": entries}), manifest
