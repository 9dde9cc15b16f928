"""A study's folder: its report, and tables and figures for a paper."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..analysis.result import Comparison
from ..document import visible
from ..formats.sheets import as_csv
from . import comparison
from .formats import render_comparison, to_json

_TEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "×": r"$\times$"}
_TEX |= {each: f"\\{each}" for each in "&%$#_{}"} | {"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "*": "{*}"}


def files(made: Comparison, manifest: Mapping[str, Any]) -> dict[str, str | bytes]:
    from .plots import for_a_paper

    written: dict[str, str | bytes] = {f"report.{form}": render_comparison(made, form) for form in ("md", "html")}
    written |= {"comparison.json": to_json(made), "manifest.json": to_json(manifest), **dict(for_a_paper(made))}
    for name, (rows, shown) in _tables(made).items():
        if rows:
            written |= {f"{name}.csv": as_csv(rows, list(rows[0])), f"{name}.tex": "".join(_latex(rows, shown))}
    return written


def _tables(made: Comparison) -> dict[str, tuple[list[dict[str, Any]], dict[str, str]]]:
    """Each table's rows, and for LaTeX its headings with their cells' formats."""
    arms = [
        {name: row[name] for name in (*comparison.COLUMNS, "protocol", "models")}
        | {"options": comparison.options_of(each)}
        for each, row in zip(made.entries, made.rows(), strict=True)
    ]
    gaps = [
        gap.model_dump(exclude={"interval"}) | dict(zip(("low", "high"), gap.interval, strict=True))
        for gap in made.differences
    ]
    tags = [
        {"tag": tag.level, "name": each.name, "decisions": tag.count, "accuracy": tag.accuracy}
        for each in made.entries
        for tag in each.by_tag
    ]
    right = {"Arm": "{name}", "n": "{decisions}", "Right": "{accuracy:.1%}"}
    cost = {"USD": "{cost_usd:.2g}"} if made.is_priced else {}
    return {
        "arms": (arms, right | {"95% CI": "{interval_low:.0%}--{interval_high:.0%}", "Calls": "{calls:.1f}"} | cost),
        "differences": (
            gaps,
            {"Pair": "{a} over {b}", "Gap": "{difference:+z.1%}", "p": "{p:.3f}", "n needed": "{needed}"},
        ),
        "tags": (sorted(tags, key=lambda row: str(row["tag"])), {"Tag": "{tag}"} | right),
    }


def _latex(rows: Sequence[Mapping[str, Any]], shown: Mapping[str, str]) -> Iterator[str]:
    """A `tabular` for the package booktabs."""

    def line(cells: Iterator[str]) -> str:
        plain = (re.sub(r".", lambda found: _TEX.get(found[0], found[0]), " ".join(visible(c).split())) for c in cells)
        return " & ".join(plain) + " \\\\\n"

    sides = "".join("l" if heading in ("Arm", "Pair", "Tag") else "r" for heading in shown)
    yield f"\\begin{{tabular}}{{{sides}}}\n\\toprule\n{line(iter(shown))}\\midrule\n"
    for row in rows:
        values = {name: "--" if value is None else value for name, value in row.items()}
        yield line(form.format(**values) for form in shown.values())
    yield "\\bottomrule\n\\end{tabular}\n"
