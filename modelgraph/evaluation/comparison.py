"""Training and fitting several graphs on the same folds."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from os import PathLike
from typing import Any

from modelgraph.data.in_memory import graph_for_arrays
from modelgraph.data.loading import Exclusions, examine
from modelgraph.errors import InputError, refuse
from modelgraph.evaluation.folds import Folds, cross_folds, given_fold, joint_subjects
from modelgraph.evaluation.outcome import Evaluation, Fold
from modelgraph.evaluation.trials import Data, Experiment, Trial
from modelgraph.evaluation.variants import GivenGraph, Variant, variants_of
from modelgraph.model.model import leaves_of
from modelgraph.progress import track
from modelgraph.spec import Graph


def evaluate(
    graphs: GivenGraph | Sequence[GivenGraph],
    train: Iterable[str] = (),
    test: Iterable[str] = (),
    folds: Folds | None = None,
    *,
    cases: Iterable[str] | None = None,
    images: Any = None,
    landmarks: Any = None,
    masks: Any = None,
    sweep: Mapping[str, Iterable[Any]] | None = None,
    given: str | Iterable[str] = (),
    settings: Iterable[str] = (),
    root: str | PathLike[str] | None = None,
    exclude: Exclusions | None = None,
    cache: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> list[Evaluation]:
    """Train each graph on `train` and score it on `test`, or cross-validate over `cases` in `folds` or "loo".

    `sweep` is `{"path.to.key": values}`, and gives one evaluation for each graph at each combination of values.
    `given` says what a fit sees of a case with shapes alone, such as "cloud" or "right=part,left=cloud". Several
    give one evaluation each. `images`, `landmarks` and `masks` stand in for the graphs' files, as in `train`.
    """
    several: Any = graphs if isinstance(graphs, list | tuple) else [graphs]
    if images is not None or masks is not None:
        several = [graph_for_arrays(one, images, masks) for one in several]
    variants = variants_of(
        several, sweep or {}, list(settings), root, [given] if isinstance(given, str) else list(given)
    )
    known, held = (list(dict.fromkeys(map(str, names))) for names in (train, test))
    if (known or held) if folds is not None else (not known or not held or cases is not None):
        raise InputError("give either --train and --test, each with some cases, or --folds, which --cases may limit.")
    graph_list = [variant.plan.graph for variant in variants]
    arrays = {"images": images, "landmarks": landmarks, "masks": masks}
    if folds is None:
        subjects = joint_subjects([(graph, known + held) for graph in graph_list])
        splits = [given_fold(subjects, known, held)]
        data = _data_of(variants, known, held, exclude or {}, arrays)
    else:
        data = _data_of(variants, None if cases is None else list(cases), [], exclude or {}, arrays)
        subjects = joint_subjects([(graph, one.dataset.cases) for graph, one in zip(graph_list, data, strict=True)])
        splits = cross_folds(subjects, folds, graph_list[0].seed)
    experiment = Experiment(variants, data, splits, subjects, cache, 1 if scheduler else jobs)
    return _gathered(variants, len(splits), _trials(experiment, scheduler))


def _data_of(
    variants: Sequence[Variant], known: list[str] | None, held: list[str], exclude: Exclusions, given: Mapping[str, Any]
) -> list[Data]:
    """Graphs that read the same files share one copy of them."""
    loaded: dict[str, Data] = {}
    keys = []
    for name, plan, *_ in variants:
        graph = plan.graph
        try:
            hidden = [sorted(leaves_of(plan, nodes)) for nodes in exclude.values()]
        except InputError as error:
            raise InputError(f"--exclude: in {name}, {error}") from error
        used = sorted({graph.source_of(node) for node in graph.generic.values()})
        keys.append(key := repr([graph.root, hidden, *((n, graph.sources[n].model_dump_json()) for n in used)]))
        if key not in loaded:
            loaded[key] = _load(graph, known, held, exclude, given)
    return [loaded[key] for key in keys]


def _load(
    graph: Graph, known: list[str] | None, held: list[str], exclude: Exclusions, given: Mapping[str, Any]
) -> Data:
    """A fault in a case that is only tested fails that case. One in a training case stops everything."""
    dataset, faults, warnings = examine(graph, None if known is None else known + held, exclude=exclude, **given)
    for warning in warnings:
        logging.getLogger(__name__).warning("warning: %s", warning)
    tested = {f'case "{case}': case for case in held}
    cut = [fault.partition('": ') for fault in faults]
    refuse("".join(parts) for parts in cut if parts[0] not in tested)
    failures = {tested[start]: cause for start, _, cause in cut}
    if len(failures) == len(held):
        refuse(faults)
    return Data(dataset, failures)


def _trials(experiment: Experiment, scheduler: str | None) -> list[Trial]:
    """A fold's variants run one after another in one place, so that they find each other's nodes in the cache."""
    variants, folds = experiment.variants, range(len(experiment.folds))
    if not scheduler:
        trials = (trial for fold in folds for trial in experiment.trials(fold, range(len(variants))))
        return list(track(trials, "Evaluating", len(folds) * len(variants)))
    from modelgraph.parallel.cluster import on_cluster

    def lost(step: tuple[int, int], error: Exception) -> list[Trial]:
        raise InputError(f"fold {step[0]}: {error}")

    steps = [(fold, family) for fold in folds for family in sorted({variant.family for variant in variants})]
    with closing(on_cluster(Experiment.family_trials, experiment, steps, lost, scheduler)) as stream:
        return [trial for trials in track(stream, "Evaluating", len(steps)) for trial in trials]


def _gathered(variants: Sequence[Variant], folds: int, trials: list[Trial]) -> list[Evaluation]:
    by_step = {(trial.variant, trial.number): trial for trial in trials}
    evaluations = []
    for index, variant in enumerate(variants):
        own = [by_step[index, number] for number in range(folds)]
        splits: list[Fold] = [trial.fold for trial in own]
        scores = [score for trial in own for score in trial.scores]
        assert own[0].model
        seconds = [trial.seconds for trial in own]
        evaluations.append(
            Evaluation(
                variant.name, variant.plan.graph, splits, scores, seconds, own[0].model, variant.swept, variant.given
            )
        )
    return evaluations
