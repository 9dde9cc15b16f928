"""The form for a new run, and its estimate."""

from contextlib import suppress

import anyio
from fastapi.responses import HTMLResponse, Response

from ...engine.results import UNRECOGNISED
from ...errors import InputError, NotFoundError
from ...protocols import reporting as common
from ...protocols.registry import installed
from ...reports import listings
from ..drafts import Draft, Drafts
from ..routes import Manager
from ..run_manager import RunManager, run_id_for
from .common import Form, Kept, go, in_form_words, router, show
from .forms import offered, request_of


def form_page(draft: Draft | None, manager: RunManager, drafts: Drafts, error: object = None) -> HTMLResponse:
    form = draft or Draft("", drafts.folder, {})
    said = error and in_form_words(error, drafts)
    return show("new", "New decision", 400 if error else 200, form=form, error=said, **offered(manager))


async def saved(form: Form, drafts: Drafts) -> Draft:
    return await anyio.to_thread.run_sync(drafts.save, form)


@router.get("/")
async def new(manager: Manager, drafts: Kept, draft: str = "") -> Response:
    return form_page(drafts.load(draft) if draft else None, manager, drafts)


@router.post("/")
async def filled_in(form: Form, manager: Manager, drafts: Kept) -> Response:
    return form_page(await saved(form, drafts), manager, drafts)


@router.post("/drafts")
async def keep(form: Form, drafts: Kept) -> Response:
    """The estimate gets an address of its own, so that Back and Reload work."""
    return go(f"/drafts/{(await saved(form, drafts)).id}")


@router.post("/estimate")
async def estimate_at_once(form: Form, manager: Manager, drafts: Kept) -> Response:
    return await estimate((await saved(form, drafts)).id, manager, drafts)


@router.get("/drafts/{name}")
async def estimate(name: str, manager: Manager, drafts: Kept) -> Response:
    draft, started = drafts.load(name), None
    try:
        request = await anyio.to_thread.run_sync(request_of, draft)
        cap, plan = (await manager.bounds.arguments(request))[1]["max_cost"], await manager.estimate(request)
    except InputError as error:
        return form_page(draft, manager, drafts, error)
    with suppress(NotFoundError):
        started = await manager.status(run_id_for(draft.id))
    reduced = [plan.estimate.assumes] * ("only lightweight" in plan.estimate.assumes)
    reduced += [f"The run is likely to stop part-way, and {common.enough(plan.estimate)} would fit."] * (
        not plan.fits_caps
    )
    doubts = [each for each in plan.disclosures if each.code == UNRECOGNISED]
    reduced_to = plan.estimate.model_copy(update={"assumes": ""}) if reduced else plan.estimate
    disclosures = [each for each in plan.disclosures if each not in doubts]
    return show(
        "estimate",
        "Before you start",
        form=draft,
        summary=in_form_words(common.estimated(reduced_to)),
        cap=cap,
        warnings=[in_form_words(each) for each in (*reduced, *(doubt.message for doubt in doubts))],
        blocks=list(listings.dry_run(plan.packet, plan.estimate, disclosures, fits=True))[1:-1],
        protocol=installed()[plan.protocol],
        started=started,
    )


@router.post("/start")
async def start(form: Form, manager: Manager, drafts: Kept) -> Response:
    """The draft's id is the key, which makes a second click on Start harmless."""
    draft = drafts.load(str(form["draft"])) if "draft" in form else await saved(form, drafts)
    try:
        request = await anyio.to_thread.run_sync(request_of, draft)
        return go(f"/runs/{(await manager.start(request, draft.get('key', draft.id))).run_id}")
    except InputError as error:
        return form_page(draft, manager, drafts, error)
