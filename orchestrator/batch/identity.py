"""Which stored batch a command goes on with. After an upgrade, that batch keeps the prompts that it began with."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from ..engine.results import Disclosure
from ..engine.setup import Setup
from ..errors import StoreError
from ..store import Store, batches
from ..store.batches import CHUNK
from ..values import digest
from .plan import PanelSetup, Plan, RunRecipe

STORED_PROMPTS = Disclosure(
    code="stored_prompts",
    message="The prompts or rules have changed since this batch began, and it goes on with those that it began with. "
    "To ask again with today's, and pay again, add --fresh.",
)


def batch_id(source: object, recipe: RunRecipe, panels: Sequence[PanelSetup]) -> str:
    protocol, options = recipe.protocol, recipe.options
    own = protocol.batch_key(panels[0].setup.config, options) if protocol.batch_key else None
    identity = [source, protocol.name, own or options.model_dump(mode="json", exclude_defaults=True)]
    identity += [[panel.setup.fingerprint(protocol.name) for panel in panels], recipe.samples]
    return f"batch-{digest([*identity, recipe.seed, recipe.rotation])[:10]}"


async def as_begun(
    store: Store, source: object, plan: Plan, recipes: Sequence[RunRecipe], panels: Sequence[PanelSetup]
) -> tuple[Sequence[PanelSetup], list[Disclosure]]:
    """Give the panels the prompts of the stored batch that this command continues or shares runs with."""
    names, recipe = [each.protocol.name for each in recipes], recipes[0]
    worded: dict[tuple[str, ...], Sequence[PanelSetup] | None] = {}
    found = None
    for stored_id, digests in await batches.setups_of(store, names[0]):
        if (key := tuple(digests.values())) not in worded:
            worded[key] = None
            with suppress(StoreError):  # Another batch's damaged config need not stop this one.
                earlier = {name: Setup.restore(await store.setup(each)) for name, each in digests.items()}
                worded[key] = _reworded(panels, earlier, names)
        if (same := worded[key]) and batch_id(source, recipe, same) == stored_id:
            found = same
            break

    def fingerprints(listed: Sequence[PanelSetup]) -> tuple[str, ...]:
        return tuple(panel.setup.fingerprint(name) for panel in listed for name in names)

    # A file that was moved, or that is given more samples, is another batch with the same runs.
    for same in {fingerprints(same): same for same in worded.values() if same}.values() if not found else ():
        if [each async for each in batches.begun(store, islice(plan.runs(recipe, same), CHUNK))]:
            found = same
            break
    return (found, [STORED_PROMPTS]) if found and fingerprints(found) != fingerprints(panels) else (panels, [])


def _reworded(
    panels: Sequence[PanelSetup], earlier: dict[str, Setup], protocols: Sequence[str]
) -> Sequence[PanelSetup] | None:
    """The panels with the earlier prompts. None if the user has since edited a prompt, the lenses or the rubric."""
    reworded = []
    for panel in panels:
        ours = panel.setup.own_wording(protocols, panel.setup)
        by_name_first = sorted(earlier, key=lambda name: name != panel.name)
        alike = (earlier[name] for name in by_name_first if earlier[name].own_wording(protocols, panel.setup) == ours)
        if not (setup := next(alike, None)):
            return None
        reworded.append(replace(panel, setup=panel.setup.worded_as(setup)))
    return reworded
