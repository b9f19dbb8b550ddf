"""A graph's measures and criteria as checked calculations."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from modelgraph.errors import suggest
from modelgraph.spec.definitions import Definition, classified, quantity
from modelgraph.spec.document import Key
from modelgraph.spec.expressions import COMPARISONS, ExpressionError, Syntax, parse
from modelgraph.spec.functions import FUNCTIONS, OF_SETS, Pick, Value, apply, constant, picks_of
from modelgraph.spec.graph import Graph
from modelgraph.spec.naming import Facts, Names, first_outside
from modelgraph.spec.units import Unit

MAX_STEPS = 100_000  # operations in all of a graph's measures, with split nodes written out
MAX_READS = 20_000_000  # landmarks that they name, counted each time
MAX_GRID_NODES = 100_000_000
MAX_RESOLUTION = 1001
_TAKEN = ("case", "status", "message", "doubt")

Each = dict[str, Value]
"""A value for each part of a split node, by the end of the part's name. A single value has the key ""."""


class Criterion(NamedTuple):
    condition: Value
    subjects: dict[str, Value]
    """The numbers that it compares, by name or as written."""


class _Placed(ExpressionError):
    """A fault that already quotes its place in the expression. With no text, it follows from another's."""


class Program:
    """Faults are gathered, not raised, so that all are told at once."""

    def __init__(self, graph: Graph, facts: Facts | None = None) -> None:
        self.graph, self.facts = graph, facts or Facts.foreseen(graph)
        self.names = Names(graph, self.facts)
        self.faults: list[tuple[Key, str]] = []
        self.measures: dict[str, Each] = {}
        self.criteria: dict[str, Criterion] = {}
        self._steps = self._reads = 0
        self._current = ""
        self._suffixes = {suffix for parts in self.names.splits.values() for suffix in parts}
        self._compile_measures()
        self.definitions: dict[str, Definition] = {}
        """Of each column."""
        self.columns = self._columns()
        """The numbers and classes that are written out, in the graph's order."""
        self._current = ""
        for name in graph.regions:
            self._attempt(("regions", name, "where"), self._compile_region, name)

    def _attempt(self, key: Key, work: Callable[[str], None], name: str) -> None:
        try:
            work(name)
        except ExpressionError as error:
            self.faults += [(key, str(error))] if error.args else []

    def _compile_measures(self) -> None:
        trees: dict[str, list[Syntax]] = {}

        def read(name: str) -> None:
            trees[name] = [parse(text) for text in self.graph.definitions[name].expressions]

        def build(name: str) -> None:
            self._current, definition = name, self.graph.definitions[name]
            if definition.sum and self.graph.subjects is None:
                raise ExpressionError("is summed over each subject's cases, so the graph needs `subjects`.")
            found = [self._value(tree) for tree in trees[name]]
            if definition.classes:
                each = self._for_parts(partial(classified, definition), found)
            else:
                each = {part: quantity(name, definition, value) for part, value in found[0].items()}
            for value in each.values():
                self._check_units(value)
            self.measures[name] = each

        for name in self.graph.measures:
            self._attempt(("measures", name), read, name)
        needs = {}
        for name, own in trees.items():
            self._current = name
            needs[name] = [found[0] for tree in own for word in tree.names() if (found := self._measure_named(word))]
        while True:
            try:
                order = list(TopologicalSorter(needs).static_order())
                break
            except CycleError as error:
                cycle = error.args[1][::-1]
                self.faults.append((("measures", cycle[0]), f"depends on itself: {' → '.join(cycle[:20])}."))
                needs = {name: wanted for name, wanted in needs.items() if name not in cycle}
        for name in order:
            if name in needs:
                self._attempt(("measures", name), build, name)

    def _measure_named(self, word: str) -> tuple[str, str] | None:
        """The measure and the part that a name stands for. In `heart: area(heart)`, the inner one is the node."""
        if word in self.graph.measures:
            return None if word == self._current and word in self.names.all else (word, "")
        cuts = ((word[:at], word[at + 1 :]) for at, letter in enumerate(word) if letter == "_")
        found = (cut for cut in cuts if cut[0] in self.graph.measures and cut[1] in self._suffixes)
        return None if word in self.names.all else next(found, None)

    def _columns(self) -> dict[str, Value]:
        columns, taken = {}, set(_TAKEN)
        for name, definition in self.graph.definitions.items():
            for column, value in _named(name, {} if name.startswith("_") else self.measures.get(name, {})).items():
                written = {column + end for end in definition.endings}
                if clash := sorted(written & taken):
                    self.faults.append((("measures", name), f'would write a second column "{clash[0]}". Rename it.'))
                columns[column], self.definitions[column] = value, definition
                taken |= written
        return columns

    def _check_units(self, value: Value) -> None:
        units = {unit for s, unit in self.facts.units.items() if self.graph.frame_of(s) in value.unit.frames}
        if len(units) > 1:
            raise ExpressionError("mixes lengths in mm and in px. Give every source a `spacing`.")

    def _compile_region(self, name: str) -> None:
        region = self.graph.regions[name]
        if region.resolution > MAX_RESOLUTION or region.resolution ** min(region.modes, 30) > MAX_GRID_NODES:
            limit = f"a map may have at most {MAX_GRID_NODES:,} nodes and {MAX_RESOLUTION} along an axis"
            found = f"this has {region.resolution}^{region.modes}. Lower `resolution` or `modes`."
            self.faults.append((("regions", name, "resolution"), f"{limit}, but {found}"))
        tree = parse(region.where)
        each = self._value(tree)
        if (condition := each.get("")) is None:
            raise ExpressionError("gives one answer for each part of a split node. Use min(…) or max(…) to give one.")
        if condition.kind != "condition":
            raise ExpressionError(f"is {condition}, but must be a comparison, such as abs(angle - 127) <= 2.5.")
        self._check_units(condition)
        if region.space in self.graph.nodes and (reason := self.unfit(condition, region.space)):
            raise ExpressionError(reason)
        self.criteria[name] = Criterion(condition, dict(self._subjects(tree)))

    def lacks(self, value: Value, space: str) -> str:
        """Something that `value` reads and the node does not have, or "" if there is nothing."""
        leaves, picks = self.names.leaves(space), picks_of([value])
        held = {source: self.names.held_by(leaves, source) for source in {pick.source for pick in picks}}
        for pick in picks:
            if (index := first_outside(pick, held[pick.source])) is not None or held[pick.source] == frozenset():
                return f'"{pick.node or pick.source}"' if pick.node or index is None else f"landmark {index}"
        return ""

    def unfit(self, value: Value, space: str) -> str:
        """Why `value` cannot be computed from the shapes of a node, or "" if it can."""
        if not picks_of([value]):
            return "reads no landmark, so it is the same for every shape."
        if what := self.lacks(value, space):
            return f'reads {what}, which is not in the space "{space}". Use a connecting node that has all it reads.'
        node = self.graph.nodes[space]
        align = getattr(getattr(node, "shape", node), "align", "rigid")
        if value.unit.frames and align not in ("rigid", "none"):
            remedy = "`shape: {align: rigid}`" if space in self.facts.nodes else "`align: rigid`"
            lost = f'"{space}" is aligned by {align} and has lost its size'
            return f"needs a length, area or volume, but {lost}. Give it {remedy}."
        return ""

    def _subjects(self, tree: Syntax, compared: bool = False) -> Iterator[tuple[str, Value]]:
        if not compared:
            for operand in tree.operands:
                yield from self._subjects(operand, tree.words[0] in COMPARISONS)
            return
        found = [(word, self._name(word, None)) for word in tree.names() if self._measure_named(word)]
        named = [(word, each[""]) for word, each in found if "" in each and each[""].kind == "number"]
        for text, value in named or [(tree.text, self._value(tree)[""])]:
            if picks_of([value]):
                yield text, value

    def _value(self, tree: Syntax) -> Each:
        try:
            if tree.form in ("name", "index"):
                return self._name(tree.words[0], tree.words[1] if tree.form == "index" else None)
            if tree.form == "number":
                return {"": constant(float(tree.words[0]))}
            if tree.form == "call" and (name := tree.words[0]) not in FUNCTIONS:
                raise _Placed(f'no function is named "{name}".{suggest(name, FUNCTIONS)}')
            return self._combined(tree, [self._value(operand) for operand in tree.operands])
        except _Placed:
            raise
        except ExpressionError as error:
            raise _Placed(f"in {' '.join(tree.text.split())[:80]}: {error}") from None

    def _combined(self, tree: Syntax, operands: list[Each]) -> Each:
        word = tree.words[0]
        if tree.form == "prefix":
            return operands[0] if word == "+" else self._apply("negative" if word == "-" else word, operands)
        if word in COMPARISONS:  # a < b < c
            pairs = [self._apply(w, list(pair)) for w, pair in zip(tree.words, pairwise(operands), strict=True)]
            return reduce(lambda a, b: self._apply("and", [a, b]), pairs)
        if tree.form == "chain":
            result = operands[0]
            for word, operand in zip(tree.words, operands[1:], strict=True):
                result = self._apply(word, [result, operand])
            return result
        if len(operands) == 1 and "" not in operands[0] and word in (*OF_SETS, "min", "max"):
            values = list(operands[0].values())
            if values[0].kind != "set":  # one number or point a part: take the parts together
                return self._apply(word, [{"": value} for value in values * (2 if len(values) == 1 else 1)])
        return self._apply(word, operands)

    def _apply(self, name: str, operands: list[Each]) -> Each:
        return self._for_parts(partial(apply, name), operands)

    def _for_parts(self, rule: Callable[[list[Value]], Value], operands: list[Each]) -> Each:
        splits = [each for each in operands if "" not in each]
        if any(each.keys() != splits[0].keys() for each in splits):
            raise ExpressionError("joins split nodes whose parts have different names, so they cannot be paired.")
        parts = list(splits[0]) if splits else [""]
        self._spend(len(parts), 0)
        return {part: rule([each.get(part) or each[""] for each in operands]) for part in parts}

    def _spend(self, steps: int, reads: int) -> None:
        spent = self._steps > MAX_STEPS or self._reads > MAX_READS
        self._steps, self._reads = self._steps + steps, self._reads + reads
        if self._steps > MAX_STEPS or self._reads > MAX_READS:
            limit = f"a graph's measures may take at most {MAX_STEPS:,} operations on {MAX_READS:,} landmarks."
            raise _Placed() if spent else _Placed(limit)

    def _name(self, name: str, index: str | None) -> Each:
        self._spend(0, 0)
        picks = self.names.meanings(name, index)
        whats = [*picks, *["a split node"] * (name in self.names.splits)]
        if measure := self._measure_named(name):
            whats.append("a measure")
        if not whats:
            hint = suggest(name, [*self.graph.measures, *self.names.all])
            quoting = " Put such a name in single quotes." if "mean" in hint and not _is_plain(hint) else ""
            raise _Placed(f'no landmark, group, node or measure is named "{name}".{hint}{quoting}')
        known = {(p.source, p.indices) for p in picks.values() if p.indices is not None and min(p.indices) >= 0}
        if len(whats) > 1 and (len(whats) > len(picks) or len(known) > 1):
            raise _Placed(f'"{name}" could be {" or ".join(whats)}. Rename one, or write a landmark as source[name].')
        if measure:
            return self._earlier(*measure, index)
        if name in self.names.splits:
            nodes = self.names.splits[name].items()
            counted = {part: self.names.counted(self.facts.nodes[node], node, index) for part, node in nodes}
            return {part: self._landmarks(pick, index is not None) for part, pick in counted.items()}
        what, pick = next(iter(picks.items()))
        return {"": self._landmarks(pick, index is not None or what.startswith("the landmark"))}

    def _earlier(self, name: str, part: str, index: str | None) -> Each:
        if name not in self.measures:
            raise _Placed()
        if index is not None:
            raise ExpressionError("only a source, a node or a group takes an index.")
        if part and part not in self.measures[name]:
            raise ExpressionError(f'"{name}" has no part "{part}".')
        return {"": self.measures[name][part]} if part else self.measures[name]

    def _landmarks(self, pick: Pick, singled: bool) -> Value:
        self._spend(1, len(pick.indices or ()))
        self.names.check_modelled(pick)
        frame, dimension = self.graph.frame_of(pick.source), self.facts.dimensions.get(pick.source)
        if singled and len(pick.indices or ()) == 1:
            return Value("landmarks", (), "vector", Unit({frame: 1}), pick, frame, dimension, 1)
        return Value("landmarks", (), "set", Unit({frame: 1}), pick, frame, dimension)


def _named(name: str, each: Each) -> dict[str, Value]:
    return {f"{name}_{part}" if part else name: value for part, value in each.items()}


def _is_plain(hint: str) -> bool:
    return hint.split('"')[-2].isidentifier() if '"' in hint else True


def faults(graph: Graph) -> list[tuple[Key, str]]:
    """All that is wrong with the measures and regions, as far as can be told with no data."""
    return Program(graph).faults if graph.measures or graph.regions else []
