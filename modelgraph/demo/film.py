"""The renderer that all phantoms share: soft-edged shapes add up on a film, which is then exposed."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter, uniform_filter

from modelgraph.arrays import Array
from modelgraph.demo.geometry import Move, spline

Size = tuple[int, int]
Window = tuple[slice, slice]

_MOST_PIXELS = 520_000  # shapes are drawn no finer than this; grain and noise are added at full size
_SUBPIXELS = 4


class View(NamedTuple):
    """One synthetic image."""

    pixels: Array
    """8 bits, (height, width)."""
    landmarks: Array
    """In pixels, with (0, 0) at the first pixel's centre."""
    spacing: float
    """mm per pixel."""
    camera: Array | None = None
    """From a `Solid`'s coordinates to the pixels."""


class Solid(NamedTuple):
    """One synthetic surface, in RAS mm."""

    points: Array
    faces: Array


def _blurred(values: Array, sigma: float) -> Array:
    if sigma < 2:
        return gaussian_filter(values, sigma, truncate=3)
    width = 2 * round(sigma * 6**0.5 / 2 - 0.5) + 1  # two boxes cost the same at any width
    return uniform_filter(uniform_filter(values, width), width)


def _resized(values: Array, size: Size, box: tuple[float, float, float, float] | None = None) -> Array:
    return np.asarray(Image.fromarray(values).resize(size, Image.Resampling.BICUBIC, box))


class Film:
    """Shows at least `field` mm round (0, 0) on `size` pixels. All that is drawn first goes through `place`."""

    def __init__(self, size: Size, field: tuple[float, float], place: Move, random: np.random.Generator) -> None:
        self.size, self.place, self.random = size, place, random
        self.spacing = max(field[0] / size[0], field[1] / size[1])
        coarser = max(1.0, (size[0] * size[1] / _MOST_PIXELS) ** 0.5)
        self._grid = (round(size[0] / coarser), round(size[1] / coarser))
        self._step = self.spacing * coarser
        self._soft, self._bone = np.zeros((2, *self._grid[::-1]), np.float32)

    def shade(self, outline: Array, density: float, blur: float = 0.0) -> None:
        """Add an even shadow, or with a negative density take one away."""
        window, cover = self._cover(outline, blur)
        self._soft[window] += density * _blurred(cover, blur / self._step)

    def flesh(self, outline: Array, density: float, rounding: float) -> None:
        """Add a body that thins toward its edge, over about `rounding` mm."""
        window, cover = self._cover(outline, rounding)
        self._soft[window] += density * cover * np.abs(2 * _blurred(cover, rounding / self._step) - 0.9) ** 0.7

    def bone(self, outline: Array, density: float, cortex: float, holes: tuple[Array, ...] = ()) -> None:
        """Add spongy bone inside a denser rim."""
        window, cover = self._cover(outline, 2, holes)
        rim = 2 * (1 - _blurred(cover, 1.1 / self._step))
        self._bone[window] += cover * (density + cortex * rim)

    def line(self, controls: Array, density: float, width: float, closed: bool = False) -> None:
        """Add a plate of bone seen edge on, which fades toward its ends."""
        curve = spline(controls, closed)
        along = np.gradient(curve, axis=0)
        across = along[:, ::-1] * (1, -1) / np.linalg.norm(along, axis=1, keepdims=True) * width / 2
        if not closed:
            across *= np.sin(np.linspace(0, np.pi, len(curve)))[:, None] ** 0.6
        window, cover = self._filled([np.vstack([curve + across, (curve - across)[::-1]])], width)
        self._soft[window] += density * _blurred(cover, 0.3 * width / self._step)

    def expose(self, landmarks: Array, noise: float, unevenness: float = 0.08) -> View:
        """Develop the film, with trabecular grain, uneven exposure and quantum noise, and label it as synthetic."""
        random = self.random
        soft = self._soft * (1 + 0.025 * self._mottle(9, self._grid))
        bone = self._bone * (1 + 0.06 * self._mottle(4, self._grid))
        density = (soft + bone) * (1 + unevenness * self._mottle(220, self._grid)) * random.uniform(0.9, 1.1)
        tone = np.tanh(1.15 * _blurred(density, 0.5).clip(0)) ** random.uniform(1.35, 1.7)
        grain = _resized(0.05 * np.sqrt(bone.clip(0)), self.size) * self._mottle(0.8, self.size)
        grey = _resized(0.03 + 1.04 * tone, self.size) + 0.6 * grain
        grey += noise * random.uniform(0.7, 1.3) * random.standard_normal(grey.shape, np.float32)
        picture = Image.fromarray((255 * grey).clip(0, 255).astype(np.uint8))
        letters = max(8, min(self.size) // 36)
        ImageDraw.Draw(picture).text((letters, letters // 2), "SYNTHETIC", 235, ImageFont.load_default(letters))
        return View(np.asarray(picture), self._on(self.size, landmarks) - 0.5, self.spacing)

    def _mottle(self, grain: float, size: Size) -> Array:
        """Smooth noise of about unit variance, with blotches `grain` mm wide."""
        across, down = (min(n, full * self.spacing / grain) for n, full in zip(size, self.size, strict=True))
        values = self.random.standard_normal((int(down) + 2, int(across) + 2), np.float32)
        return _resized(values, size, (0.5, 0.5, across + 0.5, down + 0.5))

    def _on(self, size: Size, shape: Array) -> Array:
        """In the pixels of a grid over the film, counted from its corner."""
        return (self.place(shape) / self.spacing / self.size + 0.5) * size

    def _cover(self, outline: Array, margin: float, holes: tuple[Array, ...] = ()) -> tuple[Window, Array]:
        return self._filled([spline(controls) for controls in (outline, *holes)], margin)

    def _filled(self, polygons: list[Array], margin: float) -> tuple[Window, Array]:
        """How much of each pixel the first polygon covers, less the others, in a window round it."""
        polygons = [self._on(self._grid, polygon) for polygon in polygons]
        pad, grid = 3 * margin / self._step + 2, np.array(self._grid)
        low = (polygons[0].min(0) - pad).clip(0, grid - 1).astype(int)
        high = (polygons[0].max(0) + pad).clip(low + 1, grid).astype(int)
        canvas = Image.new("L", tuple(_SUBPIXELS * (high - low)))
        for index, polygon in enumerate(polygons):
            ImageDraw.Draw(canvas).polygon((_SUBPIXELS * (polygon - low)).ravel().tolist(), 0 if index else 255)
        return np.s_[low[1] : high[1], low[0] : high[0]], np.asarray(canvas.reduce(_SUBPIXELS), np.float32) / 255
