"""Which cases train and which test, the same for every graph."""

from collections.abc import Mapping, Sequence
from typing import Literal

from networkx.utils import UnionFind

from modelgraph.data.dataset import assign_folds, subjects_of
from modelgraph.errors import InputError
from modelgraph.evaluation.outcome import Fold
from modelgraph.spec import Graph

Folds = int | Literal["loo"]


def joint_subjects(graphs: Sequence[tuple[Graph, Sequence[str]]]) -> dict[str, str]:
    """Each case's subject, from graphs with their cases. Cases that any graph calls one subject stay together."""
    together, names = UnionFind(), {}
    for graph, cases in sorted(graphs, key=lambda pair: pair[0].subjects is not None):
        first: dict[str, str] = {}
        for case, subject in zip(cases, subjects_of(graph, cases), strict=True):
            together.union(case, first.setdefault(subject, case))
            names[case] = subject
    return dict(sorted((case, names[min(group)]) for group in together.to_sets() for case in group))


def given_fold(subjects: Mapping[str, str], train: Sequence[str], test: Sequence[str]) -> Fold:
    trained = {subjects[case]: case for case in train}
    if shared := [case for case in test if subjects[case] in trained]:
        case, other = shared[0], trained[subjects[shared[0]]]
        overlap = (
            f'case "{case}" is in both the training and the test list'
            if case in train
            else f'the test case "{case}" and the training case "{other}" are one subject, "{subjects[case]}"'
        )
        raise InputError(f"{overlap}. The scores would flatter: {len(shared)} of {len(test)} test cases overlap.")
    return Fold(train, test)


def cross_folds(subjects: Mapping[str, str], folds: Folds, seed: int) -> list[Fold]:
    most = len(set(subjects.values()))
    count = most if folds == "loo" else folds
    if not isinstance(count, int) or not 2 <= count <= most:
        raise InputError(f'--folds {folds}: give "loo", or a number from 2 to the {most} subjects.')
    assigned = dict(zip(subjects, assign_folds(list(subjects.values()), count, seed), strict=True))
    return [
        Fold([case for case in subjects if assigned[case] != k], [case for case in subjects if assigned[case] == k])
        for k in range(count)
    ]
