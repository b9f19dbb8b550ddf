"""A folder of one model's results: what is left to do in it, and adding to it."""

import logging
import os
import tempfile
from collections.abc import Container, Iterator, Sequence
from itertools import chain
from pathlib import Path

from modelgraph.errors import InputError, refuse
from modelgraph.io.folder import REPORT, OutputFolder
from modelgraph.io.spreadsheet import csv_bytes
from modelgraph.measures.sums import summed_names
from modelgraph.progress import track
from modelgraph.study.formats import files_of, mask_legend
from modelgraph.study.identity import Identity
from modelgraph.study.ledger import Entry, Ledger, Records
from modelgraph.study.tables import SUMS, sums_table
from modelgraph.study.work import Done, Job, Task

LEGEND = "masks/labels.csv"
MOST_FAULTS = 10


class Results:
    def __init__(self, folder: OutputFolder, job: Job) -> None:
        self.folder, self.job, self.ledger = folder, job, Ledger(folder)
        self.headers, self.summed = job.tables.headers(), bool(summed_names(job.model.measures))

    def adopt(self, identity: Identity) -> None:
        """Make the folder this model's, unless it holds another's results."""
        if self.resume(identity):
            return
        before, folder, names = self.ledger.model(), self.folder, self.folder.claimed()
        # Results whose files have all been deleted are not wanted any more.
        fitted = any(entry.status != "failed" for entry in self.ledger.entries())
        if before and fitted and not folder.overwrite and any((folder.path / name).exists() for name in names):
            raise InputError(
                f"{folder.path}: holds the results of another model or other settings: {before[1]}. "
                "Choose another folder, or discard them with --overwrite."
            )
        _refuse_some(list(folder.in_the_way(self.headers)))
        for name in names:
            folder.remove(name)
        self.ledger.start_afresh(identity.text, identity.description)
        self._renew_rows()

    def resume(self, identity: Identity) -> bool:
        """Whether the folder holds this model's results."""
        if not (before := self.ledger.model()) or not identity.matches(before[0]):
            return False
        self.ledger.name_model(identity.text, identity.description)
        self._renew_rows()
        return True

    def _renew_rows(self) -> None:
        """Another release may have written other columns."""
        if self.ledger.headers() != (headers := b"".join(self.headers.values())):
            for entry in list(self.ledger.entries()):
                self.restate(entry, entry.task, entry.stamp)
            self.ledger.set_headers(headers)

    def restate(self, entry: Entry, task: Task, stamp: str) -> None:
        """Store the same fit again, as the outcome of `task`."""
        self.ledger.add(self.job.done(task, self.ledger.record(task.case), stamp, entry.content, {}), entry.files)

    def left_to_do(self, tasks: Sequence[Task], given: Container[str], others: Sequence[str]) -> list[Task]:
        """Refuses before anything is lost. `given` has the options in the command, `others` its whole-study files."""
        pending, unpinned = [], 0
        faults: list[str] = []
        for task in track(tasks, "Checking", len(tasks)):
            if (entry := self.ledger.entry(task.case)) is None or entry.status == "failed":
                faults += self._dropped(entry.task, given) if entry and not self.folder.overwrite else ()
                pending.append(task)
                continue
            # What a case already has is written again with it, so that none of its files is stale.
            wanted, task = task.kinds, task._replace(kinds=sorted({*task.kinds, *entry.task.kinds}))
            same_images = self._same_images(task, entry)
            if not self.folder.overwrite:
                faults += self._losses(task, entry, same_images, given)
            unpinned += bool(entry.task.pins and not task.pins)
            missing = any(n.split("/")[0] in wanted and not (self.folder.path / n).exists() for n in entry.files)
            same_fit = same_images and task.conditions == entry.task.conditions
            if missing or not same_fit or task.kinds != entry.task.kinds:
                pending.append(task._replace(checked=entry.task.checked if same_fit else ""))
        files = (name for task in pending for name in files_of(self.job.model, task.case, task.paths, task.kinds))
        _refuse_some([*faults, *self.folder.in_the_way(chain(self.headers, [SUMS] * self.summed, others, files))])
        if unpinned:
            logging.getLogger(__name__).warning(f"Cases that had pins and now have none: {unpinned}.")
        return pending

    def _same_images(self, task: Task, entry: Entry) -> bool:
        if (stamp := self.job.stamp(task)) != entry.stamp and self.job.content(task) != entry.content:
            return False
        moved = entry.task._replace(paths=task.paths, given=task.given, cameras=task.cameras)
        if moved != entry.task or stamp != entry.stamp:
            self.restate(entry, moved, stamp)
        return True

    def _losses(self, task: Task, entry: Entry, same_images: bool, given: Container[str]) -> Iterator[str]:
        old, start = entry.task, f'{self.folder.path}: case "{task.case}" was fitted'
        for source, path in () if same_images else old.paths.items():
            new = task.paths.get(source, "")
            if not new or os.path.realpath(new) != os.path.realpath(path) or not os.path.exists(new):
                now = f"is now another image, {new}" if os.path.exists(new) else "now has no such image"
                yield f"{start} from {path}, but {now}. Choose another folder, or replace it with --overwrite."
        if old.spacing != task.spacing:
            how = f"with --spacing {','.join(map(str, old.spacing))}" if old.spacing else "without --spacing"
            yield f"{start} {how}. Do the same again, or replace it with --overwrite."
        yield from self._dropped(old, given)

    def _dropped(self, old: Task, given: Container[str]) -> Iterator[str]:
        for option, had in [("--pin", old.pins), ("--exclude", old.exclude), ("--covariates", old.covariates)]:
            if had and option not in given:
                start = f'{self.folder.path}: case "{old.case}" was fitted'
                yield f"{start} with {option}. Give that again, or drop it with --overwrite."

    def forget_vanished_failures(self, current: Container[str]) -> None:
        """A mistyped name is not kept as a failed case for ever."""
        for entry in [entry for entry in self.ledger.entries() if entry.status == "failed"]:
            if entry.task.case not in current and not any(map(os.path.exists, entry.task.paths.values())):
                self.ledger.forget(entry.task.case)

    def add(self, done: Done) -> Done:
        """The files come first, so that a case in the ledger is complete. Gives what was stored."""
        before, written = self.ledger.entry(done.task.case), []
        try:
            for name, content in done.files.items():
                self.folder.put(name, [content])
                written.append(name)
        except (InputError, OSError) as error:
            done = self.job.failed(done.task, error)
        for name in {*written, *(before.files if before else ())} - done.files.keys():
            self.folder.remove(name)
        self.ledger.add(done, list(done.files))
        for table, rows in done.rows.items():
            self.folder.append(table, rows)
        return done

    def write_tables(self, without: Container[str] = ()) -> None:
        for table, header in self.headers.items():
            self.folder.put(table, chain([header], self.ledger.rows(table, without)), growing=True)
        if self.summed and not without:
            verdicts = {entry.task.case: entry.task.checked for entry in self.ledger.entries()}
            self.folder.put(SUMS, [sums_table(self.job.model, Records(self.ledger), verdicts)])

    def write_legend(self) -> None:
        self.folder.put(LEGEND, [csv_bytes([("source", "node", "value"), *mask_legend(self.job.model)])])

    def write_report(self, note: str) -> None:
        from modelgraph.report.page import write_report

        tasks = [entry.task for entry in self.ledger.entries()]
        pins, checked = {task.case: task.pins for task in tasks}, {task.case: task.checked for task in tasks}
        with tempfile.TemporaryDirectory(prefix="modelgraph-") as scratch:
            page = Path(scratch, REPORT)
            write_report(page, self.job.model, Records(self.ledger), note=note, pins=pins, checked=checked)
            self.folder.copy_in(REPORT, page)


def _refuse_some(faults: list[str]) -> None:
    more = len(faults) - MOST_FAULTS
    refuse([*faults[:MOST_FAULTS], f"And {more} more."] if more > 0 else faults)
