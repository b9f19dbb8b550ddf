"""Training and fitting several graphs on the same folds."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelgraph.compiler import compile_graph
from modelgraph.errors import InputError
from modelgraph.evaluation.scores import NodeScore, score_case
from modelgraph.model import Model
from modelgraph.progress import track
from modelgraph.spec import Graph
from modelgraph.training.dataset import Dataset, assign_folds, subjects_of
from modelgraph.training.loading import load_dataset
from modelgraph.training.training import train_on

DETECTION_MM = (2, 2.5, 3, 4)


@dataclass(frozen=True)
class CaseScore:
    fold: int
    case: str
    seconds: float
    nodes: dict[str, NodeScore]


@dataclass(frozen=True)
class Evaluation:
    graph: Graph
    cases: list[CaseScore]
    training_seconds: list[float]

    def summary(self) -> dict[str, Any]:
        names = sorted({name for case in self.cases for name in case.nodes})
        return {
            "graph": self.graph.name,
            **_statistics([list(case.nodes.values()) for case in self.cases]),
            "nodes": {n: _statistics([[case.nodes[n]] for case in self.cases if n in case.nodes]) for n in names},
            "train_seconds": float(np.mean(self.training_seconds)),
            "fit_seconds": float(np.median([case.seconds for case in self.cases])),
        }


def _statistics(cases: list[list[NodeScore]]) -> dict[str, Any]:
    aed = np.array([np.nanmean(np.concatenate([node.errors for node in case])) for case in cases])
    nodes = [node for case in cases for node in case]
    out = {"mean": aed.mean(), "median": np.median(aed), "p95": np.percentile(aed, 95), "worst": aed.max()}
    for key in ("curve", "hausdorff", "dice"):
        if values := [value for node in nodes if not np.isnan(value := getattr(node, key))]:
            out[key] = np.mean(values)
    in_mm = np.concatenate([node.errors_mm for node in nodes])
    if len(in_mm := in_mm[~np.isnan(in_mm)]):
        out |= {"mean_mm": in_mm.mean()} | {f"within_{limit}_mm": (in_mm <= limit).mean() for limit in DETECTION_MM}
    return {key: float(value) for key, value in out.items()}


def evaluate(
    graphs: Sequence[Graph], train: Sequence[str] = (), test: Sequence[str] = (), folds: int | None = None
) -> list[Evaluation]:
    evaluations = []
    for graph in graphs:
        plan, dataset = compile_graph(graph), load_dataset(graph, [*train, *test] or None)
        splits = [(list(train), list(test))]
        if folds:
            cases = np.array(dataset.cases)
            assigned = assign_folds(subjects_of(graph, dataset.cases), folds, graphs[0].seed)
            splits = [(list(cases[assigned != k]), list(cases[assigned == k])) for k in range(folds)]
        scores, seconds = [], []
        for fold, (known, held) in enumerate(splits):
            if shared := set(subjects_of(graph, known)) & set(subjects_of(graph, held)):
                raise InputError(f'"{min(shared)}" is among both the training and the test cases.')
            started = time.perf_counter()
            model = train_on(plan, dataset.subset(known))
            seconds.append(time.perf_counter() - started)
            scores += [_score(model, dataset, fold, case) for case in track(held, "Fitting", len(held))]
        evaluations.append(Evaluation(graph, scores, seconds))
    return evaluations


def _score(model: Model, dataset: Dataset, fold: int, case: str) -> CaseScore:
    labelled = {name: source.cases[case] for name, source in dataset.sources.items() if case in source.cases}
    started = time.perf_counter()
    result = model.fit({name: one.image for name, one in labelled.items()}, case=case)
    seconds = time.perf_counter() - started
    return CaseScore(fold, case, seconds, score_case(model, result, labelled))
