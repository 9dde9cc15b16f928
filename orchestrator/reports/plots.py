"""A comparison's three plots, as SVG."""

import warnings
from collections.abc import Iterator
from io import StringIO
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ..analysis.result import Comparison
from ..document import Picture, brief, visible

# `parse_math` is off, so that a $ in a name is not read as mathematics.
_STYLE: Any = {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}
_MARKS = {"panel": "D", "plurality": "s", "learned": "*", "model": "o", "repeated": "^"}


def plots(made: Comparison) -> Iterator[Picture]:
    for title, draw in (
        ("Accuracy against cost", _cost),
        ("Agreement (kappa)", _agreement),
        ("Calibration", _calibration),
    ):
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # about missing glyphs
            figure, svg = Figure(figsize=(7.5, 4.2), layout="constrained"), StringIO()
            if not draw(figure.subplots(), made):
                continue
            figure.savefig(svg, format="svg", metadata={"Date": None})
        yield Picture(title, svg.getvalue())


def _label(name: str) -> str:
    return brief(visible(name.rpartition("/")[2]), 32)


def _legend(axes: Any, marks: list[Any], names: list[str]) -> None:
    axes.legend(marks, names, frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))


def _cost(axes: Any, made: Comparison) -> bool:
    priced = all(each.cost_usd is not None for each in made.entries) and any(each.cost_usd for each in made.entries)
    places = [(each.cost_usd or 0) if priced else each.calls for each in made.entries]
    colours: dict[str, str] = {}
    marks = []
    for index, (entry, x) in enumerate(zip(made.entries, places, strict=True)):
        colour = colours.setdefault(entry.name.partition(" × ")[0], f"C{len(colours)}")
        errors = [[entry.accuracy - entry.interval[0]], [entry.interval[1] - entry.accuracy]]
        beside = x + 0.006 * max(places) * places[:index].count(x)  # so that intervals do not hide each other
        marks.append(
            axes.errorbar(beside, entry.accuracy, errors, fmt=_MARKS[entry.kind], color=colour, elinewidth=0.8)
        )
    axes.set(
        xlabel="USD an answer" if priced else "Calls an answer (no prices are known)", ylabel="Right, with 95% interval"
    )
    axes.set_xlim(left=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    _legend(axes, marks, [_label(entry.name) for entry in made.entries])
    return True


def _agreement(axes: Any, made: Comparison) -> bool:
    models = list(made.models)
    kappas = np.full((len(models), len(models)), np.nan)
    for pair in made.pairs:
        a, b = models.index(pair.a), models.index(pair.b)
        if pair.kappa is not None:
            kappas[a, b] = kappas[b, a] = pair.kappa
            for x, y in ((a, b), (b, a)):
                axes.text(x, y, f"{pair.kappa:.2f}", ha="center", va="center", color="wk"[abs(pair.kappa) < 0.6])
    if made.pairs:
        axes.figure.colorbar(axes.imshow(kappas, cmap="RdBu", vmin=-1, vmax=1))
        axes.set_xticks(range(len(models)), list(map(_label, models)), rotation=30, ha="right")
        axes.set_yticks(range(len(models)), list(map(_label, models)))
    return bool(made.pairs)


def _calibration(axes: Any, made: Comparison) -> bool:
    """Plot accuracy against confidence. Low, medium and high have no number, so they get fixed positions."""
    words = {"low": 0.5, "medium": 0.7, "high": 0.9}
    rated = [entry for entry in made.entries if entry.by_confidence]
    marks = []
    for entry in rated:
        stated = [level.confidence or words.get(level.level.lower(), 0) for level in entry.by_confidence]
        right = [level.accuracy for level in entry.by_confidence]
        marks += axes.plot(stated, right, marker="o")
        for x, level in zip(stated, entry.by_confidence, strict=True):
            name = f"{level.level}, " * (level.confidence is None) + f"n={level.count}"
            axes.annotate(name, (x, level.accuracy), xytext=(5, -10), textcoords="offset points", fontsize=7)
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.set(xlabel="Stated confidence (low, medium and high are drawn at 50, 70 and 90%)", ylabel="Right")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, 0))
    _legend(axes, marks, [_label(entry.name) for entry in rated])
    return bool(rated)
