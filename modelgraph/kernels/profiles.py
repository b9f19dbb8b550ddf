"""Profiles across a boundary, and a small network that slides along them. Each lane of a vector is one point's."""

from modelgraph.arrays import Array
from modelgraph.kernels.jit import inlined, kernel
from modelgraph.kernels.lanes import LANES, clipped, load, magnitude, splat, store

CHANNELS = 5
UNITS_AT_ONCE = 8


@inlined
def _squashed(value: Array) -> Array:
    return splat(2) * value / (splat(1) + magnitude(value))


@kernel
def channels(lines: Array, interior: float, contrast: float, out: Array) -> None:
    """From parallel `lines` (n, lines, places + 2, LANES) to (n, places, CHANNELS, LANES).

    They are the middle line's intensity, that of all lines, the difference from the two beside it, the difference
    from the interior, and the slope.
    """
    count, span = lines.shape[1], lines.shape[2] * LANES
    zero, gain = splat(interior), splat(2 / contrast)
    for n in range(len(out)):
        for place in range(out.shape[1]):
            first = n * count * span + (place + 1) * LANES
            at, summed = first + count // 2 * span, splat(0)
            for line in range(count):
                summed = summed + load(lines, first + line * span)
            own, to = load(lines, at), (n * out.shape[1] + place) * CHANNELS * LANES
            rough = magnitude(load(lines, at - span) - own) + magnitude(load(lines, at + span) - own)
            slope = magnitude(load(lines, at + LANES) - load(lines, at - LANES))
            store(out, to, _squashed((own - zero) * gain))
            store(out, to + LANES, _squashed((summed * splat(1 / count) - zero) * gain))
            store(out, to + 2 * LANES, _squashed(rough * gain))
            store(out, to + 3 * LANES, magnitude(load(out, to)))
            store(out, to + 4 * LANES, _squashed(slope * gain))


@kernel
def respond(profiles: Array, biases: Array, hidden: Array, output: Array, out: Array) -> None:
    """out[n, place] = outputᵀ·max(0, hiddenᵀ·window + biases[n]), for the window of `profiles[n]` from that place.

    `biases` are (n, units, LANES), `hidden` (window, units) and `output` (units, 2).
    """
    units, places = hidden.shape[1], out.shape[1]
    for n in range(len(out)):
        for place in range(places):
            first, side, edge = (n * profiles.shape[1] + place) * CHANNELS * LANES, splat(0), splat(0)
            for u in range(0, units, UNITS_AT_ONCE):  # as many sums as keep the multipliers busy
                at = (n * units + u) * LANES
                a, b = load(biases, at), load(biases, at + LANES)
                c, d = load(biases, at + 2 * LANES), load(biases, at + 3 * LANES)
                e, f = load(biases, at + 4 * LANES), load(biases, at + 5 * LANES)
                g, h = load(biases, at + 6 * LANES), load(biases, at + 7 * LANES)
                for i in range(len(hidden)):
                    x, w = load(profiles, first + i * LANES), hidden[i, u:]
                    a, b, c, d = a + x * splat(w[0]), b + x * splat(w[1]), c + x * splat(w[2]), d + x * splat(w[3])
                    e, f, g, h = e + x * splat(w[4]), f + x * splat(w[5]), g + x * splat(w[6]), h + x * splat(w[7])
                for k, summed in enumerate((a, b, c, d, e, f, g, h)):
                    active = clipped(summed, splat(0), splat(1e30))
                    side, edge = side + active * splat(output[u + k, 0]), edge + active * splat(output[u + k, 1])
            store(out, 2 * (n * places + place) * LANES, side)
            store(out, (2 * (n * places + place) + 1) * LANES, edge)
