"""`review`: correcting and judging the cases of a folder that `fit` wrote."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from sqlite3 import DatabaseError
from typing import Any

from modelgraph.errors import InputError, refuse
from modelgraph.io.folder import REPORT
from modelgraph.io.image import Image
from modelgraph.io.spreadsheet import csv_bytes
from modelgraph.labelling.messages import Conflict, Decision, Refit
from modelgraph.labelling.session import Case, Session
from modelgraph.labelling.storing import contents, store
from modelgraph.labelling.training_set import TrainingSet
from modelgraph.model.record import CaseRecord
from modelgraph.report.cases import urgency
from modelgraph.report.embedding import digest
from modelgraph.spec import load_graph
from modelgraph.study import open_results
from modelgraph.study.formats import with_images
from modelgraph.study.work import Task

PINS = "pins.csv"


class Reviewer(Session):
    """It holds the folder's lock until it is closed."""

    mode = "review"

    def __init__(self, model_file: Path, folder: Path, graph_file: Path | None, settings: Sequence[str]) -> None:
        with ExitStack() as stack:
            self.results = stack.enter_context(open_results(model_file, folder, settings))
            self.folder, self.ledger, self.job = self.results.folder, self.results.ledger, self.results.job
            self.model, self.changed = self.job.model, False
            own = self.model.graph if self.model.trained.case_names else None  # only then is its root known
            self.training_graph = load_graph(graph_file) if graph_file else own
            self.tasks = {entry.task.case: entry.task for entry in self.ledger.entries()}
            order = sorted(self.tasks, key=lambda case: urgency(self.ledger.record(case)))
            super().__init__(self.model.measures, [Case(case, self.tasks[case].paths) for case in order], self.model)
            self._check_room(list(self.results.headers))
            self.folder.database.execute("PRAGMA synchronous = FULL")
            self.results.write_tables()  # a killed run may have left them behind the ledger
            self._held = stack.pop_all()

    def close(self) -> None:
        with self._held:
            if self.changed and self.folder.is_ours(REPORT):
                logging.getLogger(__name__).info("Writing the report again.")
                self.results.write_report("")

    def rows(self) -> Iterator[dict[str, Any]]:
        return (self._row(self.ledger.record(case.name)) for case in self.cases)

    def _row(self, record: CaseRecord) -> dict[str, Any]:
        task = self.tasks[record.case]
        return self.views.row(record, task.pins, task.checked)

    def read(self, case: Case) -> dict[str, Image]:
        entry, record = self.ledger.entry(case.name), self.ledger.record(case.name)
        images = {source: record.image(self.model, source) for source in with_images(self.model, case.paths)}
        if not entry or self.job.content(entry.task) != entry.content:
            raise InputError(f'the image of "{case.name}" has changed since it was fitted. Run `fit` again.')
        return images

    def open(self, number: int) -> dict[str, Any]:
        case = self.case(number)
        record = self.ledger.record(case.name)
        try:
            view = self.view(number, record, self._row(record)) if record.sources else {"row": self._row(record)}
        except InputError as error:
            view = {"row": self._row(self.unreadable(case, error))}
        return view | {"revision": digest(self.tasks[case.name])}

    def refit(self, number: int, request: Refit) -> dict[str, Any]:
        """With the pins that it has on disk, a case is shown as it is on disk."""
        case, pins = self.case(number), self._pins(number, request)
        if pins == (task := self.tasks[case.name]).pins:
            return self.open(number)
        record = CaseRecord.of(
            case.name, self.job.result(task._replace(pins=pins), self.shown(number).images), case.paths
        )
        return self.view(number, record, self._row(record))

    def _pins(self, number: int, request: Refit) -> list[Any]:
        if any(point is None for *_, point in request.pins):
            raise InputError("a pin needs a point.")
        return sorted(map(list, self.pins(number, request)))

    def decide(self, number: int, decision: Decision) -> dict[str, Any]:
        case = self.case(number).name
        entry, record = self.ledger.entry(case), self.ledger.record(case)
        if not entry or digest(self.tasks[case]) != decision.revision:
            raise Conflict(f'"{case}" has been checked in another tab since this one opened it.')
        if not record.sources and decision.verdict == "accepted":
            raise InputError(f'"{case}" was not fitted, so it can only be rejected.')
        pins = self._pins(number, decision) if record.sources else entry.task.pins
        task = entry.task._replace(pins=pins, checked=decision.verdict)
        if pins == entry.task.pins:
            done, files = self.job.done(task, record, entry.stamp, entry.content, {}), entry.files
        else:
            done = self.job.fit(task)
            if done.status == "failed" or done.content != entry.content:
                raise InputError(f'"{case}" is not saved: {done.message or "its image has changed."}')
            files = list(done.files)
        self._check_room([*self.results.headers, *done.files])
        with self._writing():
            for name, content in done.files.items():
                self.folder.put(name, [content])
            self.ledger.add(done, files)
            self._note(task)
            self.results.write_tables()
        return self._row(self.ledger.record(case))

    def _note(self, task: Task) -> None:
        """Writes the pins file, and keeps one that holds anything but the pins so far."""
        path, before = self.folder.path / PINS, self._pins_file()
        self.tasks[task.case], self.changed = task, True
        store(
            path, lambda draft: draft.write_bytes(self._pins_file()), None if contents(path) == before else path.parent
        )

    def _pins_file(self) -> bytes:
        axes = "xyz"[: max(self.views.layout.dimensions.values())]
        rows = (
            [case, source, index, *[*point, None][: len(axes)]]
            for case, task in self.tasks.items()
            for source, index, point in task.pins
        )
        return csv_bytes([["case", "source", "landmark", *axes], *rows])

    def _check_room(self, names: list[str]) -> None:
        fault = "is not as `fit` wrote it, and a review must replace it. Move it away first."
        refuse(f"{self.folder.path / name}: {fault}" for name in names if any(self.folder.in_the_way([name])))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, DatabaseError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"{self.folder.path}: cannot be written: {cause}. The case is not saved.") from error

    def add_labels(self) -> dict[str, Any]:
        if not self.training_graph:
            raise InputError("Run the command with --graph GRAPH, to say whose labels they should join.")
        accepted = [number for number, case in enumerate(self.cases) if self.tasks[case.name].checked == "accepted"]
        training_set, faults = TrainingSet(self.training_graph, self.model), []
        for number in accepted:
            task = self.tasks[self.cases[number].name]
            try:
                result = self.job.result(task, self.shown(number).images)
                training_set.add(self.ledger.record(task.case), result, task.exclude)
            except InputError as error:
                faults.append(f'"{task.case}" is left out: {error}')
        count, root = len(accepted) - len(faults), self.training_graph.root
        summary = f"{count} of {len(accepted)} accepted cases are among the labels in {root}. Train again to use them."
        return {"message": "\n".join([summary, *faults]), "complete": not faults}
