"""A fit drawn on its image."""

import textwrap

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
FINE = 2  # Pillow does not smooth lines, so they are drawn this much larger
TEXT = 15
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
        self.size = FINE * np.maximum(extent * side / extent.max(), 1).round().astype(int)
        self.canvas = picture.resize(tuple(self.size), Pillow.Resampling.BILINEAR).convert("RGB")
        self.pen = ImageDraw.Draw(self.canvas, "RGBA")
        self.unit = FINE * max(side / SIDES[0], 1)

    def place(self, points: Array) -> Array:
        # Pillow truncates coordinates, so pixel k takes those from k to k + 1. Wild ones would overflow it.
        return self.pane.shares(points).clip(-10, 10) * self.size

    def outline(self, anatomy: Anatomy, points: Array, colour: str, width: float = 1.5) -> None:
        if anatomy.faces is not None and points.shape[1] == 3:
            pieces = cut(points, anatomy.faces, self.pane)
        elif anatomy.outlines:
            pieces = segments(points, anatomy.outlines, anatomy.closed)
        else:
            return
        for piece in self.place(pieces[np.isfinite(pieces).all((1, 2))]):
            self.pen.line(piece.ravel().tolist(), colour, round(width * self.unit))

    def truth(self, anatomy: Anatomy, points: Array) -> None:
        self.outline(anatomy, points, TRUTH, 1)
        for x, y in self.place(points[np.isfinite(points).all(1)]) if anatomy.faces is None else ():
            _mark(self.pen, "label", x, y, self.unit, TRUTH)

    def landmarks(self, anatomy: Anatomy, points: Points, colour: str) -> None:
        shown = np.isfinite(points.landmarks.sum(1))
        if anatomy.faces is not None and points.landmarks.shape[1] == 3:
            shown &= abs(self.pane.heights(points.landmarks)) < abs(self.pane.end - self.pane.start).max() / 150
        points = points[shown]
        centres = self.place(points.landmarks)
        zoom = self.size[0] / abs(self.pane.end - self.pane.start)[0]
        for (x, y), (long, short, angle) in zip(centres, ellipses(points.covariance, self.pane.axes), strict=True):
            halves = np.minimum(zoom * np.array([long, short]), 10 * self.size.max())
            ring = complex(x, y) + np.exp(1j * angle) * (halves[0] * CIRCLE.real + 1j * halves[1] * CIRCLE.imag)
            self.pen.line(ring.view(float).tolist(), colour + "80", round(0.8 * self.unit))
        for (x, y), kind in zip(centres, points.evidence, strict=True):
            _mark(self.pen, kind, x, y, self.unit, colour)

    def finish(self) -> Pillow.Image:
        self.pen.text((8 * FINE, 6 * FINE), self.pane.name, INK, ImageFont.load_default(TEXT * FINE))
        return self.canvas.reduce(FINE)


def _mark(pen: ImageDraw.ImageDraw, kind: str, x: float, y: float, unit: float, colour: str) -> None:
    """Kinds differ in shape as well as colour."""
    line = round(unit)

    def box(half: float) -> tuple[float, float, float, float]:
        return x - half * unit, y - half * unit, x + half * unit, y + half * unit

    match kind:
        case "weak":
            pen.regular_polygon((x, y, 5 * unit), 3, fill=WEAK, outline="black")
        case "predicted":
            pen.ellipse(box(3.5), "#000000a0", colour, line + 1)
        case "pinned":
            pen.rectangle(box(3.5), PINNED, "black")
        case "label":
            pen.line((x - 3 * unit, y, x + 3 * unit, y), colour, line)
            pen.line((x, y - 3 * unit, x, y + 3 * unit), colour, line)
        case "95% region":
            pen.ellipse((x - 7 * unit, y - 4 * unit, x + 7 * unit, y + 4 * unit), None, colour, line)
        case _:
            pen.ellipse(box(2.6), colour, "black")


def _with_key(drawn: list[Pillow.Image], caption: str, kinds: list[str]) -> Pillow.Image:
    width, height = max(sum(picture.width for picture in drawn), 560), drawn[0].height
    lines = textwrap.wrap(caption, int(width / (0.56 * TEXT)), max_lines=4, placeholder="...")
    step = 22 * FINE
    key = Pillow.new("RGB", (FINE * width, step * (len(lines) + 1) + 10 * FINE), PAPER)
    pen, font = ImageDraw.Draw(key, "RGBA"), ImageFont.load_default(TEXT * FINE)
    x, y = 10.0 * FINE, 16 * FINE
    for line in lines:
        pen.text((x, y), line, INK, font, "lm")
        y += step
    for kind in kinds:
        _mark(pen, kind, x + 6 * FINE, y, FINE, TRUTH if kind == "label" else INK)
        pen.text((x + 17 * FINE, y), kind, "#9ca3af", font, "lm")
        x += font.getlength(kind) + 32 * FINE
    out = Pillow.new("RGB", (width, height + key.height // FINE), PAPER)
    for i, picture in enumerate(drawn):
        out.paste(picture, (i * picture.width, 0))
    out.paste(key.reduce(FINE), (0, height))
    return out
