"""A fit drawn on its image."""

import textwrap
from functools import cache
from itertools import accumulate, cycle
from typing import Any

import aggdraw
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from modelgraph.arrays import Array
from modelgraph.io.image import Image
from modelgraph.model import Model
from modelgraph.model.result import Points
from modelgraph.report.panes import Pane, cut, ellipses, panes_of, pictures
from modelgraph.report.style import PINNED, TRUTH, WEAK, node_colours
from modelgraph.shape.anatomy import Anatomy
from modelgraph.shape.outlines import segments

SIDES = (768, 1600)  # a picture is enlarged or reduced into this range
SLICE_SIDE = 480
TEXT, LINE = 15, 22
INK, PAPER = "#e5e7eb", "#111827"
CIRCLE = np.exp(1j * np.linspace(0, 2 * np.pi, 33))


def draw_overlay(
    model: Model, image: Image, source: str, points: Points, truth: Array | None = None, caption: str = ""
) -> Pillow.Image:
    """`points` and `truth` are all of the source's landmarks, in the user's coordinates. The key is below the image."""
    panes = panes_of(image, points.landmarks)
    side = int(np.clip(max(image.pixels.shape), *SIDES)) if image.dimension == 2 else SLICE_SIDE
    colours = node_colours(model.parts)
    nodes = [(node.anatomy, colours[name]) for name, node in model.parts.nodes_of(source).items()]
    drawn = []
    for pane, picture in zip(panes, pictures(image, panes, side), strict=True):
        sheet = _Sheet(pane, picture, side)
        for anatomy, _ in nodes if truth is not None else ():
            sheet.truth(anatomy, np.asarray(truth)[anatomy.indices])
        for anatomy, colour in nodes:
            sheet.outline(anatomy, points.landmarks[anatomy.indices], colour)
        for anatomy, colour in nodes:
            sheet.landmarks(anatomy, points[anatomy.indices], colour)
        drawn.append(sheet.finish())
    kinds = [kind for kind in ("seen", "weak", "predicted", "pinned") if kind in points.evidence]
    return _with_key(drawn, caption, [*kinds, "95% region", *(["label"] if truth is not None else [])])


class _Sheet:
    def __init__(self, pane: Pane, picture: Pillow.Image, side: int) -> None:
        self.pane = pane
        extent = abs(pane.end - pane.start)
        self.size = np.maximum(extent * side / extent.max(), 1).round().astype(int)
        self.canvas = picture.resize(tuple(self.size), Pillow.Resampling.BILINEAR).convert("RGB")
        self.draw = aggdraw.Draw(self.canvas)  # Pillow's own lines are not smooth
        self.unit = max(side / SIDES[0], 1)

    def place(self, points: Array) -> Array:
        """Pixel k takes the coordinates from k to k + 1. Wild ones would overflow."""
        return self.pane.shares(points).clip(-10, 10) * self.size

    def outline(self, anatomy: Anatomy, points: Array, colour: str, width: float = 1.5) -> None:
        if anatomy.faces is not None and points.shape[1] == 3:
            pieces = cut(points, anatomy.faces, self.pane)
        elif anatomy.outlines:
            pieces = segments(points, anatomy.outlines, anatomy.closed)
        else:
            return
        pen = aggdraw.Pen(colour, width * self.unit)
        for piece in self.place(pieces[np.isfinite(pieces).all((1, 2))]).reshape(-1, 4).tolist():
            self.draw.line(piece, pen)

    def truth(self, anatomy: Anatomy, points: Array) -> None:
        self.outline(anatomy, points, TRUTH, 1)
        for x, y in self.place(points[np.isfinite(points).all(1)]).tolist() if anatomy.faces is None else ():
            _mark(self.draw, "label", x, y, self.unit, TRUTH)

    def landmarks(self, anatomy: Anatomy, points: Points, colour: str) -> None:
        shown = np.isfinite(points.landmarks.sum(1))
        if anatomy.faces is not None and points.landmarks.shape[1] == 3:
            shown &= abs(self.pane.heights(points.landmarks)) < abs(self.pane.end - self.pane.start).max() / 150
        points = points[shown]
        centres = self.place(points.landmarks)
        zoom = self.size[0] / abs(self.pane.end - self.pane.start)[0]
        *halves, angles = ellipses(points.covariance, self.pane.axes).T[..., None]
        long, short = np.minimum(zoom * np.array(halves), 10 * self.size.max())
        rings = (centres @ [1, 1j])[:, None] + np.exp(1j * angles) * (long * CIRCLE.real + 1j * short * CIRCLE.imag)
        pen = aggdraw.Pen(colour, 0.8 * self.unit, 128)
        for ring in rings.view(float).tolist():
            self.draw.line(ring, pen)
        for (x, y), kind in zip(centres.tolist(), points.evidence, strict=True):
            _mark(self.draw, kind, x, y, self.unit, colour)

    def finish(self) -> Pillow.Image:
        self.draw.flush()
        ImageDraw.Draw(self.canvas).text((8, 6), self.pane.name, INK, _font())
        return self.canvas


@cache
def _font() -> Any:
    return ImageFont.load_default(TEXT)


def _mark(draw: Any, kind: str, x: float, y: float, unit: float, colour: str) -> None:
    """Kinds differ in shape as well as colour."""

    def around(*offsets: float) -> list[float]:
        return [centre + offset * unit for centre, offset in zip(cycle((x, y)), offsets)]

    edge = aggdraw.Pen("black", 0.5)
    match kind:
        case "weak":
            draw.polygon(around(0, -5, 4.3, 2.5, -4.3, 2.5), edge, aggdraw.Brush(WEAK))
        case "predicted":
            draw.ellipse(around(-3, -3, 3, 3), aggdraw.Pen(colour, 1.5 * unit), aggdraw.Brush("black", 160))
        case "pinned":
            draw.rectangle(around(-3.5, -3.5, 3.5, 3.5), edge, aggdraw.Brush(PINNED))
        case "label":
            draw.line(around(-3, 0, 3, 0), aggdraw.Pen(colour, unit))
            draw.line(around(0, -3, 0, 3), aggdraw.Pen(colour, unit))
        case "95% region":
            draw.ellipse(around(-7, -4, 7, 4), aggdraw.Pen(colour, unit))
        case _:
            draw.ellipse(around(-2.6, -2.6, 2.6, 2.6), edge, aggdraw.Brush(colour))


def _with_key(drawn: list[Pillow.Image], caption: str, kinds: list[str]) -> Pillow.Image:
    width, height = max(sum(picture.width for picture in drawn), 560), drawn[0].height
    lines = textwrap.wrap(caption, int(width / (0.56 * TEXT)), max_lines=4, placeholder="...")
    key = Pillow.new("RGB", (width, LINE * (len(lines) + 1) + 10), PAPER)
    starts, y = list(accumulate((_font().getlength(kind) + 32 for kind in kinds), initial=10)), 16 + LINE * len(lines)
    draw = aggdraw.Draw(key)
    for x, kind in zip(starts, kinds, strict=False):
        _mark(draw, kind, x + 6, y, 1, TRUTH if kind == "label" else INK)
    draw.flush()
    pen = ImageDraw.Draw(key)
    for x, kind in zip(starts, kinds, strict=False):
        pen.text((x + 17, y), kind, "#9ca3af", _font(), "lm")
    for number, line in enumerate(lines):
        pen.text((10, 16 + LINE * number), line, INK, _font(), "lm")
    out = Pillow.new("RGB", (width, height + key.height), PAPER)
    for i, picture in enumerate(drawn):
        out.paste(picture, (i * picture.width, 0))
    out.paste(key, (0, height))
    return out
