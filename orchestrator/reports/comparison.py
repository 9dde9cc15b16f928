"""A comparison's report: a plain sentence first, then the figures behind it."""

import json
from collections.abc import Iterator, Sequence

from ..analysis.result import Bias, Bound, Comparison, Entry, Learned
from ..document import Block, Bullets, Grid, Heading, Line, Paragraph, Span, counted, section
from ..errors import require_extra
from ..protocols import reporting as common

COLUMNS = (
    *("name", "kind", "decisions", "accuracy", "interval_low", "interval_high"),
    *("calls", "cost_usd", "seconds", "degraded", "failed", "substituted", "on_frontier"),
)
MOST_DIFFERENCES = 16


def with_plots(made: Comparison) -> Iterator[Block]:
    require_extra("research", "matplotlib")
    from .plots import plots

    return report(made, list(plots(made)))


def report(made: Comparison, figures: Sequence[Block] = ()) -> Iterator[Block]:
    made = _with_short_names(made)
    yield Heading(f"Comparison over {counted(made.decisions, 'decision')}", 1)
    yield Paragraph(Span(made.summary))
    if made.headline:
        yield Paragraph(made.headline)
    head = ("Entry", "Decisions", "Right", "95% interval", "Calls", "Cost", "Frontier")
    yield from _table("Accuracy", head, list(map(_entry, made.entries)))
    yield from figures
    yield from _differences(made)
    arms = [(e.name, e.protocol, ", ".join(e.models), options_of(e)) for e in made.entries if e.protocol]
    yield from _table("Arms", ("Arm", "Protocol", "Models", "Options"), arms)
    tags = [(tag.level, e.name, f"{tag.count:,}", _share(tag.accuracy)) for e in made.entries for tag in e.by_tag]
    yield from _table("By tag", ("Tag", "Entry", "Decisions", "Right"), sorted(tags, key=lambda row: row[0]))
    turns = [(e.name, t.model, str(t.right_to_wrong), str(t.wrong_to_right)) for e in made.entries for t in e.turns]
    yield from _table("Changes in debate", ("Entry", "Model", "Right to wrong", "Wrong to right"), turns)
    panels = [entry for entry in made.entries if entry.kind == "panel"]
    runs = [
        (each.name, *map(_share, (each.degraded, each.failed, each.substituted)), _number(each.seconds, "{:.1f} s"))
        for each in panels
    ]
    yield from _table("Runs", ("Panel", "Degraded", "Failed", "Substituted", "Time"), runs)
    levels = [(e.name, v.level, f"{v.count:,}", _share(v.accuracy)) for e in made.entries for v in e.by_confidence]
    yield from _table("Accuracy at each confidence", ("Entry", "Confidence", "Answers", "Right"), levels)
    if made.learned:
        yield from _learned(made.learned)
    yield from _diversity(made)
    yield from _bias(made.bias)
    yield from section("Notes", made.notes)


def _with_short_names(made: Comparison) -> Comparison:
    """Long model names without their provider, where that leaves them distinct."""
    short = {model: model.rpartition("/")[2] for model in sorted(made.models, key=len, reverse=True) if len(model) > 24}
    if len({*short.values(), *made.models}) < len(short) + len(made.models):
        return made
    text = made.model_dump_json()
    for model, name in short.items():
        old, new = (json.dumps(each, ensure_ascii=False)[1:-1] for each in (model, name))
        text = text.replace(old, new)
    return Comparison.model_validate_json(text)


def _share(share: float | None) -> str:
    return _number(share, "{:.1%}")


def _number(value: float | None, form: str = "{:.2f}") -> str:
    return "-" if value is None else form.format(value)


def _table(title: str, head: Sequence[str], body: Sequence[Sequence[Line]]) -> list[Block]:
    return [Heading(title), Grid(head, body)] if body else []


def _entry(entry: Entry) -> Sequence[Line]:
    name = entry.name if entry.kind in ("model", "repeated") else Span(entry.name)
    span = " to ".join(map(_share, entry.interval))
    price = f"{entry.calls:.3g}", common.money(entry.cost_usd)
    return name, f"{entry.decisions:,}", _share(entry.accuracy), span, *price, "yes" * entry.on_frontier


def options_of(entry: Entry) -> str:
    return ", ".join(f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in entry.options.items())


def _differences(made: Comparison) -> Iterator[Block]:
    """Panels against each other and the best of each baseline. JSON has all the pairs."""
    best = {entry.kind: entry.name for entry in reversed(made.entries)}
    leading = {*best.values(), *(entry.name for entry in made.entries if entry.kind == "panel")}
    few = len(made.differences) <= MOST_DIFFERENCES
    body = [
        (
            f"{gap.a} over {gap.b}",
            f"{gap.difference * 100:+z.1f}",
            " to ".join(f"{end * 100:+z.1f}" for end in gap.interval),
            Span(f"clear (p = {gap.p:.1g})", "good") if gap.is_clear else f"cannot tell (p = {gap.p:.2f})",
            "" if gap.is_clear else _number(gap.needed, "{:,}"),
        )
        for gap in made.differences
        if few or {gap.a, gap.b} <= leading
    ]
    title = f"Paired differences, corrected for {counted(len(made.differences), 'comparison')}"
    yield from _table(title, ("Pair", "Points", "95% interval", "Finding", "Decisions needed"), body)


def _learned(learned: Learned) -> Iterator[Block]:
    cheapest, seats = learned.cheapest, len(learned.weights.weights) * learned.weights.samples
    surest = [
        f"On its surest {float(share):.0%} (probability from {learned.threshold_at_coverage[share]:.2f}): {right:.1%}."
        for share, right in learned.accuracy_at_coverage.items()
    ]
    price = "" if cheapest.cost_usd is None else f" and {common.money(cheapest.cost_usd)}"
    yield Heading("The learned vote")
    yield Bullets(
        [
            f"On decisions that it was not fitted to, it is right {learned.accuracy:.1%} of the time.",
            *surest,
            f"Weights: {', '.join(f'{model} {weight:+.2f}' for model, weight in learned.weights.weights.items())}.",
            f"The cheapest panel within a point of it is {' + '.join(cheapest.models)}: {cheapest.accuracy:.1%}, for "
            f"{counted(round(cheapest.calls), 'call')}{price}. It was picked from many, so that figure may flatter it.",
            f"With --stop-early it needs {learned.mean_calls:.1f} of its {seats} calls, on average.",
        ]
    )
    if bound := learned.bound:
        yield Paragraph(_bound(bound))


def _bound(bound: Bound) -> str:
    aim = f"wrong at most {100 * bound.max_error:g}% of the time, with 90% confidence"
    if bound.error is None:
        cause = "are too few" if bound.too_few else "are too few, or the vote is too often wrong,"
        return f"The {bound.held_out:,} held-out labels {cause} to show that any answers are {aim}. None is accepted."
    return (
        f"Answers with a probability from {bound.threshold:.3f} are {aim}. That accepts {bound.accepted:.1%} of the "
        f"{bound.held_out:,} held-out decisions, and {bound.error:.1%} of those were wrong. It holds only while new "
        "rows are like the labelled ones."
    )


def _diversity(made: Comparison) -> Iterator[Block]:
    if made.pairs:
        worth = f"The {len(made.models)} models are worth about {made.effective_panel_size or 0:.1f} independent ones."
        yield Heading("Diversity")
        yield Bullets(
            [worth] * (made.effective_panel_size is not None)
            + [f"Mean kappa {_number(made.mean_kappa)}; mean error correlation {_number(made.mean_error_correlation)}."]
            + [f"Some model was right {_share(made.any_model_right)} of the time."]
        )
        pairs = [(f"{pair.a}, {pair.b}", _number(pair.kappa), _number(pair.error_correlation)) for pair in made.pairs]
        yield Grid(("Pair", "Kappa", "Error correlation"), pairs)
    order = [
        (model, *map(_share, (each.flip_rate, each.first_position_rate, each.right_first_rate)), str(each.empty))
        for model, each in made.models.items()
    ]
    yield from _table("The order of options", ("Model", "Flips", "Chose the first", "First was right", "Empty"), order)


def _bias(bias: Bias) -> Iterator[Block]:
    own = [(each.model, f"{each.ballots:,}", f"{each.places:+.2f}") for each in bias.self_preference]
    yield from _table("Reviewers and their own model", ("Model", "Opinions", "Places higher than by others"), own)
    lenses = [(each.model, each.lens, f"{each.opinions:,}", _share(each.accuracy)) for each in bias.model_by_lens]
    yield from _table("Model by lens", ("Model", "Lens", "Opinions", "Right"), lenses)
    yield from section(
        "The chair",
        (
            f"{each.panel}: it overruled the ranking in {each.overruled:,} of {each.ranked:,} runs. There it was right "
            f"in {each.chair_right:,}, and the ranking in {each.ranking_right:,}."
            for each in bias.chair
        ),
    )
    strengths = [(model, f"{strength:+.2f}") for model, strength in bias.bradley_terry.items()]
    yield from _table("Bradley-Terry strengths from the ballots", ("Model", "Log strength"), strengths)
