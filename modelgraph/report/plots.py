"""Plots of an evaluation."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, pairwise
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from modelgraph.arrays import Array
from modelgraph.evaluation.cases import CaseScore, known, mean_of
from modelgraph.evaluation.outcome import SIGNIFICANCE, Evaluation, difference
from modelgraph.evaluation.statistics import DETECTION_MM
from modelgraph.io.atomic import replacing
from modelgraph.report.agreement import agreement_figures
from modelgraph.report.charts import FAINT, INK, nth_colour, png_bytes, styled
from modelgraph.report.embedding import without_folders
from modelgraph.report.tables import p_value

WIDTH = 8.0  # inches
ALL_PAIRS = 4  # with more graphs than this, only neighbours are joined by a bracket
MOST_DOTS = 300  # cases drawn one by one beside a box
MOST_BOXES = 120  # in the plot by node, which keeps the worst nodes


class Plot(NamedTuple):
    name: str
    title: str
    png: bytes


class Score(NamedTuple):
    label: str
    of_case: Callable[[CaseScore], float]
    of_node: Callable[[Any], float]


def write_plots(folder: str | PathLike[str], evaluations: Sequence[Evaluation]) -> list[Path]:
    """One PNG for each plot that applies."""
    paths = []
    for plot in draw_plots(evaluations):
        paths.append(Path(folder, f"{plot.name}.png"))
        with replacing(paths[-1]) as draft:
            draft.write_bytes(plot.png)
    return paths


def draw_plots(evaluations: Sequence[Evaluation]) -> list[Plot]:
    with styled():
        return [
            Plot(name, figure.get_suptitle() or figure.axes[0].get_title("left"), png_bytes(figure, 150))
            for name, figure in figures(evaluations)
        ]


def figures(evaluations: Sequence[Evaluation]) -> Iterator[tuple[str, Figure]]:
    cases = [case for evaluation in evaluations for case in evaluation.cases]
    if len(known([case.error for case in cases])):
        units = " and ".join(dict.fromkeys(evaluation.units for evaluation in evaluations))
        score = Score(f"Mean landmark error, {units}", lambda case: case.error, lambda node: mean_of(node.errors))
        yield "errors", _by_graph(evaluations, "Error of each case", score.label, score.of_case, tested=True)
        label = "Error as a share of the error at the start, %"
        yield "relative_errors", _by_graph(evaluations, "Error relative to the start", label, _relative)
    elif len(known([case.dice for case in cases])):
        score = Score("Dice", lambda case: case.dice, lambda node: node.dice)
        yield "dice", _by_graph(evaluations, "Overlap of each case", score.label, score.of_case, tested=True)
    else:
        return
    yield "nodes", _by_node(evaluations, score)
    if len(known(*(source.errors_mm for case in cases for source in case.sources.values()))):
        yield "detection", _detection(evaluations)
    if any(evaluation.swept for evaluation in evaluations):
        yield "sweep", _sweep(evaluations, score)
    yield from agreement_figures(evaluations, [_wrapped(evaluation.name, 60) for evaluation in evaluations])


def _relative(case: CaseScore) -> float:
    return 100 * case.error / case.start_error if case.start_error > 0 else np.nan


def _wrapped(name: str, width: int = 28) -> str:
    """A long name keeps its end, where a swept value is."""
    name = without_folders(name).encode(errors="replace").decode()
    return textwrap.fill(name if len(name) <= 3 * width else f"{name[:width]}…{name[-width:]}", width)


def _figure(height: float) -> Figure:
    return Figure((WIDTH, height), layout="constrained")


def _box(axes: Axes, values: Array, y: float, height: float, colour: str) -> None:
    """Quartiles and the median, with whiskers to the last case within 1.5 box lengths, and every case beyond."""
    if not len(values):
        return
    (box,) = matplotlib.cbook.boxplot_stats(values)
    axes.plot([box["whislo"], box["q1"], np.nan, box["q3"], box["whishi"]], [y] * 5, color=colour, lw=1.2)
    axes.barh(y, box["q3"] - box["q1"], height, box["q1"], facecolor=colour + "30", edgecolor=colour, lw=1.2)
    axes.plot([box["med"]] * 2, [y - height / 2, y + height / 2], color=colour, lw=2.2, solid_capstyle="butt")
    axes.plot(box["fliers"], np.full(len(box["fliers"]), y), "o", ms=3.5, mfc="none", mec=colour)


def _rows(axes: Axes, names: Sequence[str], title: str, label: str) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.use_sticky_edges = False
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=label, title=title)
    if label != "Dice":
        axes.set_xlim(left=0)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


def _by_graph(
    evaluations: Sequence[Evaluation], title: str, label: str, score: Callable[[CaseScore], float], tested: bool = False
) -> Figure:
    figure, count = _figure(1.2 + 0.7 * len(evaluations)), len(evaluations)
    pairs = list(combinations(range(count), 2) if count <= ALL_PAIRS else pairwise(range(count))) if tested else []
    width = 0.3 if len(pairs) < 4 or count > ALL_PAIRS else 0.5
    axes, *beside = figure.subplots(1, 1 + bool(pairs), width_ratios=[1, width][: 1 + bool(pairs)], squeeze=False)[0]
    names = []
    for y, evaluation in enumerate(evaluations):
        values = known([score(case) for case in evaluation.cases if not case.failed])
        _box(axes, values, y, 0.44, nth_colour(y))
        if len(values) <= MOST_DOTS:
            jitter = np.random.default_rng(0).uniform(0.28, 0.4, len(values))
            axes.plot(values, y + jitter, ".", ms=5.5, color=nth_colour(y), alpha=0.55, mew=0)
        if len(values):
            axes.text(np.median(values), y - 0.25, f"{np.median(values):.3g}", ha="center", va="bottom", size=8.5)
        failed = sum(case.failed for case in evaluation.cases)
        names.append(f"{_wrapped(evaluation.name)}\n{len(values)} cases" + f", and {failed} failed" * bool(failed))
    _rows(axes, names, title, label)
    if pairs:
        _brackets(beside[0], evaluations, pairs)
    return figure


def _brackets(axes: Axes, evaluations: Sequence[Evaluation], pairs: Sequence[tuple[int, int]]) -> None:
    column = 0
    for first, second in sorted(pairs, key=lambda pair: pair[1] - pair[0]):
        found = difference(evaluations[first], evaluations[second])
        column += second - first > 1
        colour, top, bottom = INK if found.significant else FAINT, first + 0.05, second - 0.05
        axes.plot(column + np.array([0, 0.15, 0.15, 0]), [top, top, bottom, bottom], color=colour, lw=1)
        text = f"{p_value(found.p)}\n{'*' if found.significant else 'n.s.'}"
        axes.text(column + 0.22, (top + bottom) / 2, text, va="center", size=8, color=colour)
    axes.set(xlim=(-0.05, column + 1), ylim=(len(evaluations) - 0.5, -0.5), xticks=[], yticks=[], frame_on=False)
    axes.set_xlabel(f"p, paired Wilcoxon test\n* significant: p < {SIGNIFICANCE}", size=8)


def _legend(figure: Figure, names: Sequence[str]) -> None:
    if len(names) > 1:
        patches = [Patch(color=nth_colour(i)) for i in range(len(names))]
        figure.legend(
            patches,
            [_wrapped(name) for name in names],
            loc="outside lower center",
            ncols=4 if max(map(len, names)) < 18 else 3,
            fontsize=9,
        )


def _by_node(evaluations: Sequence[Evaluation], score: Score) -> Figure:
    values: dict[str, list[list[float]]] = {}
    for i, evaluation in enumerate(evaluations):
        for case in evaluation.cases:
            for name, node in case.nodes.items():
                values.setdefault(name, [[] for _ in evaluations])[i].append(score.of_node(node))
    names, title = list(values), "By node"
    if len(names) > (most := max(MOST_BOXES // len(evaluations), 1)):
        names.sort(key=lambda name: np.nan_to_num(mean_of(*values[name])), reverse=score.label != "Dice")
        names, title = names[:most], f"By node: the worst {most} of {len(names)}"
    counts = [max(sum(map(bool, values[name])), 1) for name in names]
    figure = _figure(1.3 + len(names) * (0.17 + 0.15 * max(counts, default=1)) + 0.1 * len(evaluations))
    axes, step = figure.subplots(), 0.8 / max(counts, default=1)
    for y, (name, count) in enumerate(zip(names, counts, strict=True)):
        for place, (i, scores) in enumerate((i, scores) for i, scores in enumerate(values[name]) if scores):
            _box(axes, known(scores), y + (place - (count - 1) / 2) * step, 0.72 * step, nth_colour(i))
    _rows(axes, [_wrapped(name) for name in names], title, score.label)
    _legend(figure, [evaluation.name for evaluation in evaluations])
    return figure


def _detection(evaluations: Sequence[Evaluation]) -> Figure:
    """As in the tables, a failed case counts as a miss."""
    errors = [known(*(s.errors_mm for case in one.cases for s in case.sources.values())) for one in evaluations]
    limits = np.linspace(0, max(np.percentile(np.concatenate(errors), 97), max(DETECTION_MM) + 1), 400)
    figure = _figure(4 + 0.1 * len(evaluations))
    axes = figure.subplots()
    for limit in DETECTION_MM:
        axes.axvline(limit, color=FAINT, lw=0.7, ls=":")
    for i, (evaluation, values) in enumerate(zip(evaluations, errors, strict=True)):
        if len(values):
            fitted = mean_of([not case.failed for case in evaluation.cases])
            within = np.searchsorted(np.sort(values), limits, "right") / len(values)
            axes.plot(limits, 100 * fitted * within, color=nth_colour(i), lw=1.8)
    axes.set(xlim=(0, limits[-1]), ylim=(0, 101), title="Detection rate")
    axes.set(xlabel="Distance from the label, mm", ylabel="Landmarks within it, %")
    axes.grid(axis="y")
    _legend(figure, [evaluation.name for evaluation in evaluations])
    return figure


def _sweep(evaluations: Sequence[Evaluation], score: Score) -> Figure:
    """The first swept key runs along the axis, in the order given. Each graph and value of another key is a line."""
    key = next(key for evaluation in evaluations for key in evaluation.swept)
    swept = [evaluation for evaluation in evaluations if key in evaluation.swept]
    ticks = list(dict.fromkeys(evaluation.swept[key] for evaluation in swept))
    lines: dict[str, list[Array]] = {}
    for evaluation in swept:
        name = " ".join([evaluation.graph.name, *(f"{k}={v}" for k, v in evaluation.swept.items() if k != key)])
        values = known([score.of_case(case) for case in evaluation.cases])
        quartiles = np.percentile(values, [25, 50, 75]) if len(values) else np.full(3, np.nan)
        lines.setdefault(name, []).append(np.append(ticks.index(evaluation.swept[key]), quartiles))
    figure = _figure(4)
    axes = figure.subplots()
    for i, rows in enumerate(lines.values()):
        x, low, median, high = np.array(rows).T
        axes.fill_between(x, low, high, color=nth_colour(i), alpha=0.15, lw=0)
        axes.plot(x, median, "o-", color=nth_colour(i))
    axes.set_xticks(range(len(ticks)), [_wrapped(str(tick), 12) for tick in ticks])
    axes.set(xlabel=_wrapped(key, 80), ylabel=score.label, title="Sweep: median and quartiles")
    axes.grid(axis="y")
    _legend(figure, list(lines))
    return figure
