"""The steps of a study, in order."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from modelgraph.errors import InputError, refuse
from modelgraph.io.cases import suggest_case
from modelgraph.io.folder import output_folder, state_file
from modelgraph.model import load_model
from modelgraph.model.inputs import Spacing, covariates_of
from modelgraph.parallel.processes import in_processes
from modelgraph.progress import track
from modelgraph.study.finding import Found, find_images, is_case_name
from modelgraph.study.formats import checked_kinds
from modelgraph.study.identity import Identity, settings_in
from modelgraph.study.ledger import Ledger
from modelgraph.study.results import LEGEND, REPORT, Results
from modelgraph.study.tasks import Pins, chosen_cases, tasks_for
from modelgraph.study.work import Job, Task

Location = str | PathLike[str]


class Tally(NamedTuple):
    """Of the cases that one call was given."""

    ok: int
    review: int
    failures: dict[str, str]
    """Each failed case's message."""
    reused: int
    """How many an earlier run had finished."""


def fit_study(
    model_file: Location,
    images: Location | Iterable[Location] | Mapping[str, Location],
    output: Location,
    *,
    cases: Iterable[str] | None = None,
    pins: Pins | None = None,
    exclude: Mapping[str, Iterable[str]] | None = None,
    spacing: Spacing | None = None,
    covariates: Location | None = None,
    cameras: Mapping[str, Location] | None = None,
    settings: Iterable[str] = (),
    write: Iterable[str] = (),
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    note: str = "",
) -> Tally:
    """Fit files, folders and patterns, or `{source: one of these}`, into `output`. The same call again resumes.

    `pins` and `exclude` hold what `Model.fit` takes, by case. A pin may also be named (source, node, landmark), as
    in landmarks.csv. `covariates` is a table with the column that a source's `spacing` names.
    `cameras` has a file or a pattern for each view. With no `images`, the cases are those of `pins`.
    `note` is shown at the top of the report.
    """
    identity, output = Identity(load_model(model_file), Path(model_file), list(settings)), Path(output)
    model = identity.model
    if pins and not images:
        found: Found = {case: {} for case in sorted(pins)}
        refuse(f'--pin: "{case}" cannot be the name of a case.' for case in found if not is_case_name(case))
    elif isinstance(images, Mapping):
        found = find_images(model, [], {name: os.fspath(item) for name, item in images.items()}, output)
    else:
        items = [images] if isinstance(images, str | PathLike) else images
        found = find_images(model, [os.fspath(item) for item in items], {}, output)
    kinds = checked_kinds(model, write.split(",") if isinstance(write, str) else write, found.values())
    table, chosen = covariates_of(model.graph, covariates) if covariates else None, chosen_cases(found, cases)
    tasks = tasks_for(
        model, chosen, pins or {}, exclude or {}, spacing, sorted(kinds - {"report"}), table, cameras or {}
    )
    options = {"--pin": pins, "--exclude": exclude, "--covariates": covariates}
    given = [option for option, value in options.items() if value is not None]

    with output_folder(output, "fit", overwrite) as folder:
        results = Results(folder, Job(model))
        _check_named(found, results, pins or {}, exclude or {})
        results.adopt(identity)
        reported = "report" in kinds or folder.is_ours(REPORT)
        pending = results.left_to_do(tasks, given, [REPORT] * reported + [LEGEND] * ("masks" in kinds))
        results.forget_vanished_failures({task.case for task in tasks})
        if "masks" in kinds:
            results.write_legend()
        failures = _fit_all(results, pending, jobs, scheduler)
        if reported:
            results.write_report(note)
        counts = Counter(entry.status for task in tasks if (entry := results.ledger.entry(task.case)))
        return Tally(counts["ok"], counts["review"], failures, len(tasks) - len(pending))


@contextmanager
def open_results(model_file: Location, output: Location, settings: Iterable[str] = ()) -> Iterator[Results]:
    """The results that `fit_study` wrote for this model, held against other runs. `settings` default to theirs."""
    nothing = InputError(f"{output}: holds no results of `modelgraph fit`.")
    if not state_file(output := Path(output), "fit").is_file():
        raise nothing
    with output_folder(output, "fit", False) as folder:
        if not (before := Ledger(folder).model()):
            raise nothing
        saved = load_model(model_file)
        other = f"{output}: holds the results of another model or other settings: {before[1]}."
        try:
            identity = Identity(saved, Path(model_file), list(settings) or settings_in(before[1]))
        except InputError as error:
            raise InputError(other, *error.faults) from error
        if not (results := Results(folder, Job(identity.model))).resume(identity):
            raise InputError(other)
        yield results


def _fit_all(results: Results, pending: list[Task], jobs: int | None, scheduler: str | None) -> dict[str, str]:
    """The tables grow as cases finish, and are put in order at the end."""
    job, failures = results.job, {}
    results.write_tables(without={task.case for task in pending})
    if not pending:
        return {}
    if scheduler:
        from modelgraph.parallel.cluster import on_cluster

        stream = on_cluster(Job.fit, job, pending, job.failed, scheduler)
    else:
        stream = in_processes(Job.fit, job, pending, job.failed, jobs)
    try:
        with closing(stream):
            for done in map(results.add, track(stream, "Fitting", len(pending))):
                if done.status == "failed":
                    failures[done.task.case] = done.message
    finally:
        results.write_tables()
    return dict(sorted(failures.items()))


def _check_named(found: Found, results: Results, pins: Pins, exclude: Mapping[str, Any]) -> None:
    """A correction that reaches no case is a slip. Exclusions are often one file for training and fitting both."""
    refuse(
        f'--pin: there is no case "{case}".{suggest_case(case, found)}'
        for case in pins
        if case not in found and not results.ledger.entry(case)
    )
    if strangers := [case for case in exclude if case not in found]:
        count = f"{len(strangers)} of its {len(exclude)} cases"
        logging.getLogger(__name__).warning(f'--exclude: {count} are not among the images, such as "{strangers[0]}".')
