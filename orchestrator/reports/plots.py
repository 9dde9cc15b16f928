"""A comparison's plots: for a page, and at the width of a paper's column."""

import warnings
from collections import Counter
from collections.abc import Iterator
from io import BytesIO, StringIO
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ..analysis.result import Comparison
from ..document import Picture, brief, visible

COLUMN_INCHES = 3.3

# `parse_math` is off, so that a $ in a name is not read as mathematics.
_STYLE: Any = {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}
_PAPER = {"font.size": 7.5, "lines.markersize": 4, "lines.linewidth": 1, "pdf.fonttype": 42, "svg.hashsalt": "council"}
_NO_DATE: Any = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": None}
_SHAPES = "DosvP^X<"
_MARKS = {"plurality": "s", "learned": "*", "model": "o", "repeated": "^"}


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


def for_a_paper(made: Comparison) -> Iterator[tuple[str, bytes]]:
    """Each figure's file name and bytes. PDF's fonts are embedded as TrueType, as publishers ask."""
    tall = 0.55 + 0.2 * len(made.entries)
    for name, draw, height in (
        ("frontier", _cost, 2.3 + 0.075 * len(made.entries)),
        ("accuracy", _accuracy, tall),
        ("tags", _tags, tall + 0.3),
    ):
        with matplotlib.rc_context(_STYLE | _PAPER), warnings.catch_warnings(action="ignore"):
            figure = Figure(figsize=(COLUMN_INCHES, height), layout="constrained")
            for form in _NO_DATE if draw(figure.subplots(), made) else ():
                figure.savefig(data := BytesIO(), format=form, dpi=300, metadata=_NO_DATE[form])
                yield f"{name}.{form}", data.getvalue()


def _label(name: str) -> str:
    return brief(visible(name.rpartition("/")[2]), 32)


def _legend(axes: Any, marks: list[Any], names: list[str]) -> None:
    if axes.figure.get_figwidth() > COLUMN_INCHES:
        axes.legend(marks, names, frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    else:
        axes.figure.legend(marks, names, frameon=False, loc="outside lower center", ncols=2)


def _by_entry(axes: Any, made: Comparison, label: str) -> None:
    axes.set_yticks(range(len(made.entries)), [_label(entry.name) for entry in made.entries])
    axes.set(xlabel=label, xlim=(-0.03, 1.03), ylim=(len(made.entries) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.grid(axis="x", linewidth=0.3)


def _accuracy(axes: Any, made: Comparison) -> bool:
    for place, entry in enumerate(made.entries):
        axes.plot(entry.interval, [place] * 2, color="black", linewidth=0.8)
        axes.plot(entry.accuracy, place, "o", color="black")
    _by_entry(axes, made, "Right, with 95% interval")
    return True


def _tags(axes: Any, made: Comparison) -> bool:
    counts = Counter({tag.level: tag.count for entry in made.entries for tag in entry.by_tag}).most_common(len(_SHAPES))
    marks = []
    for (name, _), shape in zip(counts, _SHAPES, strict=False):
        own = [(t.accuracy, place) for place, e in enumerate(made.entries) for t in e.by_tag if t.level == name]
        marks += axes.plot(*zip(*own, strict=True), shape, fillstyle="none")
    _by_entry(axes, made, "Right")
    _legend(axes, marks, [f"{_label(name)} (n = {count:,})" for name, count in counts])
    return bool(counts)


def _cost(axes: Any, made: Comparison) -> bool:
    priced, places = made.is_priced, list(map(made.price_of, made.entries))
    colours: dict[str, str] = {}
    marks = []
    for index, (entry, x) in enumerate(zip(made.entries, places, strict=True)):
        colour = colours.setdefault(entry.name.partition(" × ")[0], f"C{len(colours)}")
        errors = [[entry.accuracy - entry.interval[0]], [entry.interval[1] - entry.accuracy]]
        beside = x + 0.012 * max(places) * places[:index].count(x)  # so that intervals do not hide each other
        shape = _SHAPES[index % len(_SHAPES)] if entry.kind == "panel" else _MARKS[entry.kind]
        marks.append(axes.errorbar(beside, entry.accuracy, errors, fmt=shape, color=colour, elinewidth=0.6)[0])
    best = sorted((x, entry.accuracy) for entry, x in zip(made.entries, places, strict=True) if entry.on_frontier)
    if best:
        marks += axes.step(
            *zip(*best, (max(places), best[-1][1]), strict=True), "--", where="post", color="grey", zorder=0
        )
    axes.set(xlabel="USD an answer" if priced else "Calls an answer", ylabel="Right, with 95% interval")
    axes.set_xlim(left=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    _legend(axes, marks, [_label(entry.name) for entry in made.entries] + ["frontier"] * bool(best))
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
