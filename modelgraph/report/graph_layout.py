"""Where each node of a graph's picture goes: a row each, inside its supervisor, with lanes for the links."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from modelgraph.compiler import Plan
from modelgraph.spec import Connecting, Supervising

Style = Literal["prior", "drive", "child"]


@dataclass(frozen=True)
class Row:
    name: str
    depth: int
    inside: int
    """How many of the following rows lie in its box."""


@dataclass(frozen=True)
class Link:
    """From a row to others: a connection's members, or a supervisor's children that stand in another's box."""

    style: Style
    start: int
    ends: tuple[int, ...]
    lane: int


def rows_of(plan: Plan) -> list[Row]:
    """In the file's order. A node with several parents stands in the first."""
    nodes, seen = plan.graph.nodes, set()

    def walk(name: str, depth: int) -> Iterator[Row]:
        seen.add(name)
        node = nodes[name]
        children = node.children if isinstance(node, Supervising) else ()
        last = sorted(children, key=lambda child: isinstance(nodes[child], Connecting))
        inner = [row for child in last if child not in seen for row in walk(child, depth + 1)]
        yield from (Row(name, depth, len(inner)), *inner)

    children = {child for node in plan.graph.supervising.values() for child in node.children}
    tops = sorted((name for name in nodes if name not in children), key=lambda n: isinstance(nodes[n], Connecting))
    return [row for name in tops for row in walk(name, 0)]


def links_of(plan: Plan, rows: list[Row]) -> list[Link]:
    """Short links take the inner lanes, and links that do not overlap share one."""
    place = {row.name: index for index, row in enumerate(rows)}
    wanted: list[tuple[Style, int, tuple[int, ...]]] = []
    for start, row in enumerate(rows):
        node = plan.graph.nodes[row.name]
        if isinstance(node, Connecting):
            wanted.append((node.coupling, start, tuple(place[member] for member in node.connects)))
        elif isinstance(node, Supervising):
            own = {one.name for one in rows[start + 1 : start + 1 + row.inside] if one.depth == row.depth + 1}
            if elsewhere := tuple(place[child] for child in node.children if child not in own):
                wanted.append(("child", start, elsewhere))
    spans = {link: range(min(link[1], *link[2]), max(link[1], *link[2]) + 1) for link in wanted}
    taken: list[set[int]] = [set() for _ in wanted]
    links = []
    for link in sorted(wanted, key=lambda link: len(spans[link])):
        lane = next(lane for lane, used in enumerate(taken) if used.isdisjoint(spans[link]))
        taken[lane].update(spans[link])
        links.append(Link(*link, lane))
    return links
