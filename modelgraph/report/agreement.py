"""Bland-Altman plots of an evaluation's measures."""

from collections.abc import Iterator, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from modelgraph.evaluation.agreement import Pairs, case_pairs, subject_pairs
from modelgraph.evaluation.outcome import Evaluation
from modelgraph.report.charts import FAINT, INK, nth_colour

MOST_PANELS = 24  # for one graph, which keeps its first measures
COLUMNS = 2


def agreement_figures(evaluations: Sequence[Evaluation], names: Sequence[str]) -> Iterator[tuple[str, Figure]]:
    """One figure for each graph that has measures, with a panel for each."""
    for number, (evaluation, name) in enumerate(zip(evaluations, names, strict=True)):
        given = evaluation.model.measures, evaluation.cases
        every = case_pairs(*given) | {f"{key}, summed by subject": one for key, one in subject_pairs(*given).items()}
        if panels := [(key, pairs) for key, pairs in every.items() if len(pairs.truth) > 2][:MOST_PANELS]:
            rows = -(-len(panels) // COLUMNS)
            figure = Figure((8, 0.4 + 2.7 * rows), layout="constrained")
            for place, (key, pairs) in enumerate(panels, 1):
                _panel(figure.add_subplot(rows, min(COLUMNS, len(panels)), place), key, pairs, nth_colour(number))
            figure.suptitle(f"Bland-Altman plots of {name}", x=0.01, ha="left", fontweight="bold")
            yield "bland_altman" + f"_{number + 1}" * bool(number), figure


def _panel(axes: Axes, name: str, pairs: Pairs, colour: str) -> None:
    figures, unit = pairs.figures(), f", {pairs.unit}" * bool(pairs.unit)
    axes.axhline(0, color=FAINT, lw=0.6)
    axes.plot((pairs.truth + pairs.value) / 2, pairs.value - pairs.truth, "o", ms=4, color=colour, alpha=0.6, mew=0)
    for key, style in [("limit_low", "--"), ("bias", "-"), ("limit_high", "--")]:
        axes.axhline(figures[key], color=INK, lw=0.9, ls=style)
        axes.text(1.01, figures[key], f"{figures[key]:+.3g}", transform=axes.get_yaxis_transform(), va="center", size=8)
    axes.set_title(name[:45], fontsize=10, fontweight="normal")
    axes.set(xlabel=f"Mean of fit and label{unit}", ylabel=f"Fit − label{unit}")
