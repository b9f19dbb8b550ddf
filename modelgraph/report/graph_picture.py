"""A picture of a plan: supervisors as boxes, connections as lines, and what each stage does to each node."""

import io
from os import PathLike
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, Polygon

from modelgraph.compiler import Plan
from modelgraph.compiler.explanation import node_summary, roles_in
from modelgraph.errors import InputError
from modelgraph.io.atomic import replacing
from modelgraph.report.charts import styled
from modelgraph.report.graph_layout import Link, links_of, rows_of
from modelgraph.spec import Connecting, Supervising

FORMATS = ("svg", "png", "pdf")
MAX_PIXELS = 16_000  # along a PNG's longer side

# In points. The text is monospaced, so that its width is known wherever the SVG is shown.
ROW, INDENT, LANE, FONT, COLUMN = 22.0, 12.0, 22.0, 9.0, 62.0
LETTER = 0.61 * FONT
INK, FAINT, BOX = "#111827", "#6b7280", "#94a3b8"
LINES: dict[str, dict[str, Any]] = {
    "prior": {"color": "#2563eb", "linewidth": 1.3, "linestyle": (0, (3, 2))},
    "drive": {"color": "#c2410c", "linewidth": 2.2},
    "child": {"color": FAINT, "linewidth": 0.8},
}
FILLS = {"prior": "#dbeafe", "drive": "#ffedd5"}
ROLE_FILLS = {"free": "#bbf7d0", "driven": "#fed7aa", "held": "#e5e7eb", "predicted": "#e9d5ff", "optimised": "#cbd5e1"}
ROLE_FILLS["given"] = ROLE_FILLS["held"]
LEGEND = {"prior": "prior: adds an energy", "drive": "drive: generates", "child": "also supervises"}


def graph_svg(plan: Plan) -> str:
    """An `<svg>` element, to stand in a page or a file."""
    text = _rendered(plan, "svg").decode()
    return text[text.index("<svg") :]


def save_graph_picture(plan: Plan, path: str | PathLike[str]) -> None:
    path = Path(path)
    if (kind := path.suffix[1:].lower()) not in FORMATS:
        raise InputError(f"{path}: a picture's name must end in .{', .'.join(FORMATS)}.")
    picture = _rendered(plan, kind)
    with replacing(path) as draft:
        draft.write_bytes(picture)


def _rendered(plan: Plan, kind: str) -> bytes:
    out = io.BytesIO()
    bare: Any = dict.fromkeys(["Date", "Creator", "Format", "Type"]) if kind == "svg" else None
    with styled({"svg.fonttype": "none", "svg.hashsalt": "graph"}):
        figure = _Picture(plan).figure
        figure.savefig(out, format=kind, dpi=min(144, MAX_PIXELS / max(figure.get_size_inches())), metadata=bare)
    return out.getvalue()


def _short(text: str, most: int) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= most else text[: most - 1] + "…"


class _Picture:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.rows = plan, rows_of(plan)
        links = links_of(plan, self.rows)
        self.names = [_short(row.name, 40) for row in self.rows]
        self.notes = [_short(node_summary(plan, row.name), 60) for row in self.rows]
        deepest = max(row.depth for row in self.rows)
        self.note_x = 14 + INDENT * deepest + LETTER * (max(map(len, self.names)) + 2)
        self.edge = self.note_x + LETTER * max(map(len, self.notes)) + 8 + 4 * deepest
        self.stage_x = self.edge + LANE * (max((link.lane for link in links), default=-1) + 2)
        width, height = max(self.stage_x + COLUMN * len(plan.stages) + 8, 560), self.y(len(self.rows)) + 30
        self.figure = Figure((width / 72, height / 72))
        self.axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
        self.axes.set_axis_off()
        self.text(8, 16, _short(plan.graph.name, 30), weight="bold", size=FONT + 2)
        self.draw_nodes()
        for link in links:
            self.draw_link(link)
        self.draw_stages()
        self.draw_legend(height - 16, {link.style for link in links})

    @staticmethod
    def y(row: float) -> float:
        return 48 + ROW * row

    def right(self, row: int) -> float:
        return self.edge - 4 * self.rows[row].depth

    def text(self, x: float, y: float, text: str, **style: Any) -> None:
        usual: dict[str, Any] = {"size": FONT, "color": INK, "va": "center_baseline", "family": "monospace"}
        self.axes.text(x, y, text, parse_math=False, **usual | style)

    def box(self, left: float, top: float, right: float, bottom: float, fill: str, line: str = "none") -> None:
        shape = (left, top), right - left, bottom - top, "round,pad=0,rounding_size=4"
        self.axes.add_artist(FancyBboxPatch(*shape, facecolor=fill, edgecolor=line, linewidth=0.8))

    def draw_nodes(self) -> None:
        for index, row in enumerate(self.rows):
            node, left, y = self.plan.graph.nodes[row.name], 8 + INDENT * row.depth, self.y(index)
            if isinstance(node, Supervising):
                bottom = self.y(index + row.inside) + max(12.5 - 1.2 * row.depth, 9)
                self.box(left, y - 8, self.right(index), bottom, ("#f1f5f9", "#e2e8f0")[row.depth % 2], BOX)
            elif isinstance(node, Connecting):
                self.box(left, y - 8, self.right(index), y + 8, FILLS[node.coupling], LINES[node.coupling]["color"])
            else:
                self.box(left, y - 8, self.right(index), y + 8, "white", INK)
            self.text(left + 6, y, self.names[index], weight="bold" if isinstance(node, Supervising) else "normal")
            self.text(self.note_x, y, self.notes[index], color=FAINT)

    def draw_link(self, link: Link) -> None:
        x, style = self.edge + LANE * (link.lane + 1), LINES[link.style]
        rows = (link.start, *link.ends)
        # Each lane meets a row at its own height, so that two links to one node stay apart.
        ys = [self.y(row) + (0, -4, 4)[link.lane % 3] for row in rows]
        self.axes.plot([x, x], [min(ys), max(ys)], **style)
        self.axes.plot([self.right(link.start), x], [ys[0], ys[0]], **style)
        for row, y in zip(link.ends, ys[1:], strict=True):
            self.branch(x, self.right(row), y, link.style)

    def branch(self, start: float, end: float, y: float, kind: str) -> None:
        style = LINES[kind]
        self.axes.plot([start, end + (7 if kind == "drive" else 0)], [y, y], **style)
        if kind == "drive":
            self.axes.add_artist(Polygon([(end, y), (end + 9, y - 4), (end + 9, y + 4)], color=style["color"], lw=0))
        else:
            self.axes.plot(end, y, "o" if kind == "prior" else "s", color=style["color"], markersize=4)

    def draw_stages(self) -> None:
        for column, stage in enumerate(self.plan.stages):
            left, roles = self.stage_x + COLUMN * column, roles_in(self.plan, stage)
            middle = left + COLUMN / 2 - 2
            self.text(middle, 16, _short(stage.name, 10), ha="center", weight="bold")
            self.text(middle, 29, "predict" if stage.predicts else stage.scales, ha="center", color=FAINT)
            for index, row in enumerate(self.rows):
                if role := roles.get(row.name):
                    y = self.y(index)
                    self.box(left, y - 8, left + COLUMN - 4, y + 8, (ROLE_FILLS | FILLS)[role])
                    self.text(middle, y, role, ha="center", size=FONT - 0.5)

    def draw_legend(self, y: float, styles: set[str]) -> None:
        x = 8.0
        if self.plan.graph.supervising:
            self.box(x, y - 6, x + 22, y + 6, "#f1f5f9", BOX)
            self.text(x + 28, y, "supervisor")
            x += 100
        for kind, words in LEGEND.items():
            if kind in styles:
                self.branch(x + 22, x, y, kind)
                self.text(x + 28, y, words)
                x += 44 + LETTER * len(words)
