"""Making sure that a landmark's index means the same in every case."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from modelgraph.errors import suggest
from modelgraph.io.landmarks import Landmarks
from modelgraph.io.meshes import same_faces
from modelgraph.io.table import heading

Fault = Callable[[str, str], None]
"""Takes a case and what is wrong with its file."""


def in_one_order(cases: Mapping[str, Landmarks], indices: Mapping[str, int], fault: Fault) -> dict[str, Landmarks]:
    """Named landmarks go in the order of the source's `names`, else in the order that most cases have."""
    keys = {names: _keys(names) for names in {marks.names for marks in cases.values()}}
    orders = Counter(keys[marks.names] for marks in cases.values() if marks.names)
    if not orders:
        return dict(cases)
    listed = sorted(indices, key=indices.__getitem__)
    wanted = _keys(listed)
    complete = sorted(indices.values()) == list(range(len(listed))) and len(listed) >= len(orders.most_common(1)[0][0])
    stated = complete and any(2 * len(set(order) & set(wanted)) > len(order) for order in orders)
    if not stated:
        members = Counter(frozenset(order) for order in orders.elements())
        usual = members.most_common(1)[0][0]
        fullest = max((names for names in members if names >= usual), key=len)
        usual = fullest if members[fullest] > 1 else usual
        wanted = max((order for order in orders if set(order) == usual), key=orders.__getitem__)
        if 2 * orders[wanted] <= members[usual]:
            case = next(case for case, marks in cases.items() if set(keys[marks.names]) == usual)
            advice = "Number them from first to last, or list them in the source's `names`."
            fault(case, f"has its landmarks in another order than other cases, and no order is the usual one. {advice}")
            return {}
    places = {key: place for place, key in enumerate(wanted)}
    for name, key in zip(listed, _keys(listed), strict=True):
        if places.get(key, indices[name]) != indices[name]:
            case = next(case for case, marks in cases.items() if keys[marks.names] == wanted)
            fault(case, f'has "{name}" as landmark {places[key]}, but the source\'s `names` make it {indices[name]}.')
    ordered = {}
    for case, marks in cases.items():
        own = keys[marks.names]
        unknown = [name for name, key in zip(marks.names, own, strict=True) if key not in places]
        if own == wanted or len(unknown) == len(own) or (not stated and _says_nothing(own, wanted)):
            ordered[case] = marks
        elif unknown:
            others = "the source's `names` do" if stated else "most cases do"
            fault(
                case, f'has a landmark "{unknown[0]}", but {others} not.{suggest(unknown[0], set(wanted) - set(own))}'
            )
        else:
            points = np.full((len(wanted), marks.points.shape[1]), np.nan)
            points[[places[key] for key in own]] = marks.points
            ordered[case] = replace(marks, points=points, names=wanted)
    return ordered


def _keys(names: Sequence[str]) -> tuple[str, ...]:
    """Letter case and punctuation do not count, unless they tell two names apart, as with A and A'."""
    loose = tuple(map(heading, names))
    return loose if len(set(loose)) == len(loose) else tuple(names)


def _says_nothing(own: Sequence[str], wanted: Sequence[str]) -> bool:
    """Whether the names may only count the rows: then a short run has lost some point, not surely its last."""
    pairs = zip(own, wanted, strict=False)
    if len(own) == len(wanted) and all(a == b or (a not in wanted and b not in own) for a, b in pairs):
        return True  # one is spelt differently, in its usual place
    runs, lasts = _runs(own), _runs(wanted)
    return any(last != lasts.get(stem, last) for stem, last in runs.items())


def _runs(keys: Sequence[str]) -> dict[str, int]:
    """The last number after each stem."""
    return {match[1]: int(match[2]) for key in keys if (match := re.fullmatch(r"(.*?)(\d+)", key))}


def alike(cases: Mapping[str, Landmarks], fault: Fault) -> dict[str, Landmarks]:
    """The cases that have the usual number of points and, if they are meshes, the usual faces."""
    if not cases:
        return {}
    usual = Counter(marks.points.shape for marks in cases.values()).most_common(1)[0][0]
    sized = [marks for marks in cases.values() if marks.points.shape == usual]
    few = [marks.faces for marks in sized[:5]]
    faces = max(few, key=lambda one: sum(same_faces(one, other) for other in few))
    advice = "The meshes are not in correspondence: `modelgraph correspond` brings them into it."
    kept = {}
    for case, marks in cases.items():
        count, dimension = marks.points.shape
        if marks.points.shape != usual and marks.faces is not None:
            fault(case, f"has {count} vertices, but most cases have {usual[0]}. {advice}")
        elif marks.points.shape != usual:
            fault(case, f"has {count} landmarks in {dimension}D, but most cases have {usual[0]} in {usual[1]}D.")
        elif not same_faces(marks.faces, faces):
            fault(case, f"joins its vertices into other faces than the other cases do. {advice}")
        else:
            kept[case] = replace(marks, faces=faces)  # one copy for all
    return kept
