"""The steps of a study, in order."""

import hashlib
import json
import logging
import os
import zipfile
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from modelgraph.errors import refuse
from modelgraph.io.archive import checksums
from modelgraph.io.cases import suggest_case
from modelgraph.io.folder import output_folder
from modelgraph.model import Model, load_model
from modelgraph.model.inputs import Spacing
from modelgraph.parallel.processes import in_processes
from modelgraph.progress import track
from modelgraph.study.finding import Found, find_images
from modelgraph.study.formats import checked_kinds
from modelgraph.study.results import LEGEND, REPORT, Results
from modelgraph.study.tasks import Pins, chosen_cases, tasks_for
from modelgraph.study.work import Job, Task

LAYOUT = 1  # of the ledger and the tables. Results in another layout count as another model's.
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
    settings: Iterable[str] = (),
    write: Iterable[str] = (),
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    note: str = "",
) -> Tally:
    """Fit files, folders and patterns, or `{source: one of these}`, into `output`. The same call again resumes.

    `pins` and `exclude` hold what `Model.fit` takes, by case. A pin may also be named (source, node, landmark), as
    in landmarks.csv. `note` is shown at the top of the report.
    """
    settings, output = list(settings), Path(output)
    model = load_model(model_file).with_settings(settings)
    kinds = checked_kinds(model, write.split(",") if isinstance(write, str) else write)
    if isinstance(images, Mapping):
        found = find_images(model, [], {name: os.fspath(item) for name, item in images.items()}, output)
    else:
        items = [images] if isinstance(images, str | PathLike) else images
        found = find_images(model, [os.fspath(item) for item in items], {}, output)
    tasks = tasks_for(model, chosen_cases(found, cases), pins or {}, exclude or {}, spacing, sorted(kinds - {"report"}))
    given = [option for option, value in [("--pin", pins), ("--exclude", exclude)] if value is not None]

    with output_folder(output, "fit", overwrite) as folder:
        results = Results(folder, Job(model))
        _check_named(found, results, pins or {}, exclude or {})
        description = " --set ".join([f"{model.graph.name} in {Path(model_file).name}", *settings])
        results.adopt(_identity(model_file, model), ascii(description)[1:-1])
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


def _identity(model_file: Location, model: Model) -> str:
    """The archive lists a checksum of each array, so the file need not be read twice."""
    with zipfile.ZipFile(model_file) as archive:
        members = checksums(archive)
    return hashlib.sha256(json.dumps([LAYOUT, members, model.graph.as_mapping()], sort_keys=True).encode()).hexdigest()
