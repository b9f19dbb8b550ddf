"""Making sure that a landmark's index means the same in every case."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from modelgraph.errors import suggest
from modelgraph.io.landmarks.marks import Cases
from modelgraph.io.meshes import same_faces
from modelgraph.io.table import heading

Fault = Callable[[str, str], None]
"""Takes a case and what is wrong with its file."""
Names = tuple[str, ...] | dict[str, int]
"""As a source gives them. A list that leaves some of the files' names out chooses the others."""


def in_one_order(cases: Cases, names: Names, fault: Fault) -> Cases:
    """Named landmarks go in the order of the source's `names`, else in the order that most cases have."""
    if any(marks.grouped and marks.names == marks.grouped for marks in cases.values()):
        cases = {case: replace(marks, names=marks.grouped or marks.names) for case, marks in cases.items()}
    keys = {names: _keys(names) for names in {marks.names for marks in cases.values()}}
    orders = Counter(keys[marks.names] for marks in cases.values() if marks.names)
    if not orders:
        return cases
    indices = names if isinstance(names, dict) else {name: index for index, name in enumerate(names)}
    listed = sorted(indices, key=indices.__getitem__)
    wanted, commonest = _keys(listed), orders.most_common(1)[0][0]
    complete = sorted(indices.values()) == list(range(len(listed))) and len(listed) >= len(commonest)
    chosen = not isinstance(names, dict) and set(wanted) < set(commonest) and wanted != commonest[: len(wanted)]
    stated = chosen or (complete and any(2 * len(set(order) & set(wanted)) > len(order) for order in orders))
    if not stated and not (wanted := _usual_order(orders)):
        advice = "Number them from first to last, or list them in the source's `names`."
        case = next(case for case, marks in cases.items() if keys[marks.names] == commonest)
        fault(case, f"has its landmarks in another order than other cases, and no order is the usual one. {advice}")
        return {}
    places = {key: place for place, key in enumerate(wanted)}
    for name, key in zip(listed, _keys(listed), strict=True):
        if places.get(key, indices[name]) != indices[name]:
            case = next(case for case, marks in cases.items() if keys[marks.names] == wanted)
            fault(case, f'has "{name}" as landmark {places[key]}, but the source\'s `names` make it {indices[name]}.')
    spelt = tuple(listed) if stated else next((own for own in keys if keys[own] == wanted), wanted)
    ordered, known = {}, {*wanted, *(commonest if chosen else ())}
    for case, marks in cases.items():
        own = keys[marks.names]
        unknown = (
            [] if own == wanted else [name for name, key in zip(marks.names, own, strict=True) if key not in known]
        )
        if own == wanted or len(unknown) == len(own) or (not stated and _says_nothing(own, wanted)):
            ordered[case] = marks
        elif unknown:
            others = "the source's `names` do" if stated else "most cases do"
            hint = suggest(unknown[0], set(wanted) - set(own))
            fault(case, f'has a landmark "{unknown[0]}", but {others} not.{hint}')
        else:
            rows = {key: row for row, key in enumerate(own)}
            points = np.vstack([marks.points, np.full(marks.points.shape[1], np.nan)])
            ordered[case] = replace(marks, points=points[[rows.get(key, -1) for key in wanted]], names=spelt)
    return ordered


def _usual_order(orders: Counter[tuple[str, ...]]) -> tuple[str, ...]:
    """That of most of the complete cases, else that of the names' numbers. Empty if there is none."""
    members = Counter(frozenset(order) for order in orders.elements())
    usual = members.most_common(1)[0][0]
    fullest = max((names for names in members if names >= usual), key=len)
    usual = fullest if members[fullest] > 1 else usual
    order = max((order for order in orders if set(order) == usual), key=orders.__getitem__)
    if 2 * orders[order] > members[usual]:
        return order
    numbered = len({re.sub(r"\d+$", "#", name) for name in order}) == 1
    return tuple(sorted(order, key=lambda name: (len(name), name))) if numbered else ()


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


def alike(cases: Cases, fault: Fault) -> Cases:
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
            hint = " If they trace an outline, give its node `points`." * (
                bool(marks.curves) or 2 * len(sized) <= len(cases)
            )
            fault(case, f"has {count} landmarks in {dimension}D, but most cases have {usual[0]} in {usual[1]}D.{hint}")
        elif not same_faces(marks.faces, faces):
            fault(case, f"joins its vertices into other faces than the other cases do. {advice}")
        else:
            kept[case] = marks if faces is None else replace(marks, faces=faces)  # one copy for all
    return kept
