"""What every Matplotlib chart has in common."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from modelgraph.io.atomic import replacing

COLOURS = ("#2563eb", "#ea580c", "#059669", "#9333ea", "#0891b2", "#db2777", "#65a30d", "#78716c")
INK, FAINT = "#1f2937", "#9ca3af"
STYLE: Any = {
    "text.parse_math": False,  # a dollar sign in a name is text
    "text.usetex": False,
    "font.size": 10,
    "text.color": INK,
    "axes.edgecolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "grid.color": "#e5e7eb",
    "legend.frameon": False,
}


@contextmanager
def styled(style: Any = STYLE) -> Iterator[None]:
    """A name in a script that the font lacks is no cause for a warning."""
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield


class _Figure(Figure):
    """A notebook shows it, though pyplot does not know of it."""

    def _repr_png_(self) -> bytes:
        with styled():
            return png_bytes(self, 90)


def new_figure(size: tuple[float, float]) -> Figure:
    return _Figure(size, layout="constrained")


def nth_colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def headline(figure: Figure, text: str, wrap: bool = True) -> None:
    figure.suptitle(text, x=0.01, ha="left", fontweight="bold", wrap=wrap)


def png_bytes(figure: Figure, dpi: int) -> bytes:
    figure.savefig(png := io.BytesIO(), format="png", dpi=dpi, metadata={"Software": None})
    return png.getvalue()


def save_figure(path: Path, draw: Callable[..., Figure], *arguments: Any) -> None:
    with styled(), replacing(path) as draft:
        draft.write_bytes(png_bytes(draw(*arguments), 130))
