"""The front of a region on a grid of any dimension.

A node is its flat index, `strides` step along each axis, and each axis has `size` nodes. `inside` and `queued`
hold a bit a node. Numbers are stored in pages of `PAGE` nodes, which `pages` finds; page 0 is all NaN.
"""

import math

from modelgraph.arrays import Array
from modelgraph.kernels.jit import kernel

PAGE = 8
BAND = 4  # nodes on each side of the front
EPSILON = 1.5  # the width of δ_ε, in nodes
NEAR, STEEP = 0.75, 0.4  # of the margin's usual change from node to node


@kernel
def _bit(bits: Array, node: int) -> bool:
    return (bits[node >> 3] >> (node & 7)) & 1 == 1


@kernel
def _slot(pages: Array, node: int) -> int:
    return pages[node // PAGE] * PAGE + node % PAGE


@kernel
def _beside(node: int, stride: int, size: int) -> tuple[int, int]:
    """The neighbours along an axis. At an edge of the grid a node is its own."""
    place = node // stride % size
    return node - stride * (place > 0), node + stride * (place < size - 1)


@kernel
def _push(node: int, queued: Array, queue: Array, count: int) -> int:
    if _bit(queued, node):
        return count
    queued[node >> 3] |= 1 << (node & 7)
    queue[count] = node
    return count + 1


@kernel
def set_bits(bits: Array, nodes: Array, flags: Array) -> int:
    """Returns how many changed."""
    changed = 0
    for i in range(len(nodes)):
        if _bit(bits, nodes[i]) != flags[i]:
            bits[nodes[i] >> 3] ^= 1 << (nodes[i] & 7)
            changed += 1
    return changed


@kernel
def find_front(strides: Array, size: int, inside: Array, queued: Array, queue: Array) -> int:
    """Queue the nodes that have a neighbour on the other side. Returns how many."""
    count = 0
    for stride in strides:
        for block in range(0, strides[0] * size, stride * size):
            for node in range(block, block + stride * (size - 1)):
                if _bit(inside, node) != _bit(inside, node + stride):
                    count = _push(node + stride, queued, queue, _push(node, queued, queue, count))
    return count


@kernel
def widen(strides: Array, size: int, layers: int, queued: Array, queue: Array, count: int) -> int:
    """Add layers of neighbours to the first `count` nodes of the queue. Returns its new length."""
    start = 0
    for _ in range(layers):
        layer, start = range(start, count), count
        for i in layer:
            for stride in strides:
                for other in _beside(queue[i], stride, size):
                    count = _push(other, queued, queue, count)
    return count


@kernel
def follow(
    strides: Array,
    size: int,
    nodes: Array,
    slopes: Array,
    pages: Array,
    margins: Array,
    inside: Array,
    queued: Array,
    queue: Array,
    count: int,
) -> int:
    """Queue the neighbours that these newly evaluated nodes put on the front. Returns the queue's new length.

    A margin near 0 with no steep crossing beside it is the trace of a sheet thinner than a node, whose pieces do
    not touch. There every neighbour is queued.
    """
    for i in range(len(nodes)):
        node = nodes[i]
        margin = margins[_slot(pages, node)]
        trace = abs(margin) < NEAR * slopes[i]
        for stride in strides:
            for other in _beside(node, stride, size):
                if _bit(inside, other) != (margin > 0):
                    count = _push(other, queued, queue, count)
                    trace = trace and abs(margins[_slot(pages, other)] - margin) < STEEP * slopes[i]
        if trace:
            for stride in strides:
                for other in _beside(node, stride, size):
                    count = _push(other, queued, queue, count)
    return count


@kernel
def _level(node: int, pages: Array, levels: Array, inside: Array) -> float:
    level = levels[_slot(pages, node)]
    return level if level == level else BAND if _bit(inside, node) else -BAND


@kernel
def reinitialise(
    strides: Array, size: int, band: Array, pages: Array, levels: Array, inside: Array, scratch: Array
) -> None:
    """Bring φ back to a signed distance, and leave its zero where it is between the nodes.

    Beside the front, φ ← φ / |∇φ|. Elsewhere, upwind steps of ∂φ/∂t = sign(φ)·(1 − |∇φ|).
    """
    for sweep in range(2 * BAND):
        for i in range(len(band)):
            level = _level(band[i], pages, levels, inside)
            sign = 1.0 if level > 0 else -1.0
            upwind = central = crossing = 0.0
            for stride in strides:
                low, high = _beside(band[i], stride, size)
                below, above = _level(low, pages, levels, inside), _level(high, pages, levels, inside)
                drop = max(sign * (level - below), sign * (level - above), 0.0)
                upwind += drop * drop
                central += ((above - below) * stride / (high - low)) ** 2
                if (below > 0) != (level > 0) or (above > 0) != (level > 0):
                    crossing = max(crossing, drop)
            if crossing:
                scratch[i] = level if sweep else level / max(math.sqrt(central), crossing)
            else:
                scratch[i] = sign * min(sign * level + (1 - math.sqrt(upwind)) / (0.5 + math.sqrt(len(strides))), BAND)
        for i in range(len(band)):
            levels[_slot(pages, band[i])] = scratch[i]


@kernel
def evolve(
    strides: Array,
    size: int,
    band: Array,
    pages: Array,
    levels: Array,
    inside: Array,
    margins: Array,
    flatness: Array,
    smoothing: float,
) -> None:
    """One semi-implicit step of ∂φ/∂t = δ_ε(φ)·(μ + b·div(∇φ/|∇φ|)). `flatness` is paged room for 1 / |∇φ|.

    Each node has a time step of its own, which moves no steady state, and no node by more than a fraction of a node.
    """
    for node in band:
        level, squares = _level(node, pages, levels, inside), 1e-4
        for stride in strides:
            for other in _beside(node, stride, size):
                squares += (_level(other, pages, levels, inside) - level) ** 2 / 2
        flatness[_slot(pages, node)] = 1 / math.sqrt(squares)
    for node in band:
        slot, level = _slot(pages, node), _level(node, pages, levels, inside)
        pull = total = 0.0
        for stride in strides:
            for other in _beside(node, stride, size):
                theirs = flatness[_slot(pages, other)]
                weight = (flatness[slot] + (theirs if theirs == theirs else 1.0)) / 2
                pull += weight * (_level(other, pages, levels, inside) - level)
                total += weight
        step = EPSILON**2 / (EPSILON**2 + level**2) / (4 * abs(margins[slot]) + smoothing)
        level += step * (margins[slot] + smoothing * pull) / (1 + step * smoothing * total)
        levels[slot] = min(max(level, -BAND), BAND)


@kernel
def join_runs(starts: Array, stops: Array, size: int, shift: int, slack: int, valid: Array, roots: Array) -> None:
    """Unite each valid run of nodes with those that it meets when moved by `shift` and lengthened by `slack`."""
    first = 0
    for run in range(len(starts)):
        if not valid[run]:
            continue
        line = starts[run] // size * size + shift
        low, high = max(starts[run] + shift - slack, line), min(stops[run] + shift + slack, line + size)
        while first < len(starts) and stops[first] <= low:
            first += 1
        for other in range(first, len(starts)):
            if starts[other] >= high:
                break
            a, b = run, other
            while roots[a] != roots[b]:  # Rem's union-find: a root is its tree's lowest run
                if roots[a] < roots[b]:
                    a, b = b, a
                above = roots[a]
                roots[a] = roots[b]
                a = above if above != a else b
