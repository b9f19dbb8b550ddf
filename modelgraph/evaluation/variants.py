"""The graphs to compare: each one given, at each point of a sweep."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, product
from os import PathLike
from typing import Any, NamedTuple

from modelgraph.compiler import Plan, compile_graph
from modelgraph.errors import InputError
from modelgraph.evaluation.given import Given, given_in
from modelgraph.spec import Graph, load_graph

GivenGraph = Graph | str | PathLike[str] | Mapping[str, Any]


class Variant(NamedTuple):
    name: str
    plan: Plan
    swept: dict[str, str]
    family: int
    """Which of the given graphs it is a variant of."""
    given: Given = {}
    """What is simulated of each test case. With nothing, its images are fitted."""


def read_sweeps(sweeps: Iterable[str]) -> dict[str, list[str]]:
    """From `path.to.key=a,b,c` texts. A comma within brackets belongs to its value."""
    values: dict[str, list[str]] = {}
    for sweep in sweeps:
        key, _, text = (part.strip() for part in sweep.partition("="))
        depths = accumulate((letter in "[{(") - (letter in "]})") for letter in text)
        cuts = [i for i, depth in enumerate(depths) if text[i] == "," and not depth]
        pieces = [text[a + 1 : b].strip() for a, b in zip([-1, *cuts], [*cuts, len(text)], strict=True)]
        if not key or not all(pieces) or key in values:
            raise InputError(f"--sweep {sweep}: write it as path.to.key=a,b,c, once for each key.")
        values[key] = pieces
    return values


def variants_of(
    graphs: Sequence[GivenGraph],
    sweep: Mapping[str, Iterable[Any]],
    settings: Sequence[str],
    root: str | PathLike[str] | None,
    observations: Sequence[str] = (),
) -> list[Variant]:
    """Those that differ only in their `observations` follow each other, and have one plan."""
    texts = [[v if isinstance(v, str) else json.dumps(v, default=_number) for v in values] for values in sweep.values()]
    variants: dict[str, Variant] = {}
    for (family, given), values in product(enumerate(graphs), product(*texts)):
        swept = dict(zip(sweep, values, strict=True))
        graph = _loaded(given, [*settings, *(f"{key}={value}" for key, value in swept.items())], root)
        words = [graph.name, *(f"{_short(key, sweep)}={value}" for key, value in swept.items())]
        plan = compile_graph(graph)
        for text in observations or [""]:
            name = wanted = " ".join([*words, *[f"given {text}"] * bool(text)])
            copies = 1
            while name in variants:
                name = f"{wanted} ({(copies := copies + 1)})"
            variants[name] = Variant(name, plan, swept, family, given_in(plan, text))
    if not variants:
        raise InputError("there is no graph to evaluate.")
    return list(variants.values())


def _number(value: Any) -> Any:
    return value.item()


def _short(key: str, keys: Iterable[str]) -> str:
    last = key.rpartition(".")[2]
    return last if sum(other.rpartition(".")[2] == last for other in keys) == 1 else key


def _loaded(given: GivenGraph, settings: Sequence[str], root: str | PathLike[str] | None) -> Graph:
    if not isinstance(given, Graph):
        return load_graph(given, settings, root)
    if any(setting.startswith("defaults") for setting in settings):
        raise InputError("a loaded graph's defaults are already in its nodes. To change them, give its file instead.")
    return load_graph(given.as_mapping(), settings, root) if settings or root else given
