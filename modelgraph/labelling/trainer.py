"""Training beside the labeller, in a process of its own."""

import logging
import multiprocessing
import os
import random
import signal
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from modelgraph.errors import InputError
from modelgraph.labelling.session import Case
from modelgraph.model import Model
from modelgraph.spec import Graph

CANDIDATES = 24  # unlabelled images that each model is tried on, so that the cost does not grow with the folder
SUGGESTED = 8
NICENESS = 5  # enough to yield to the page, without starving on a busy machine


class Trainer:
    """Trains on the newest labels, then looks for the images that the model is least sure of."""

    def __init__(self, graph: Graph, cases: Sequence[Case], on_model: Callable[[Model], None]) -> None:
        self.graph, self.cases, self.on_model = graph, cases, on_model
        self.model: Model | None = None
        self.message = ""
        """Why the last training gave no model."""
        self.suggested: list[int] = []
        self.asked = self.answered = 0
        self._labelled: frozenset[int] = frozenset()
        self._random, self._waiting, self._closed = random.Random(graph.seed), threading.Event(), False
        self._process: Any = None
        threading.Thread(target=self._run, daemon=True).start()

    def ask(self, labelled: frozenset[int]) -> None:
        """Returns at once. Of the requests made during a training, only the last is served."""
        self._labelled = labelled
        self.asked += 1
        self._waiting.set()

    def close(self) -> None:
        self._closed = True
        self._waiting.set()
        if self._process:
            self._process.kill()

    def _run(self) -> None:
        while self._waiting.wait() and not self._closed:
            self._waiting.clear()
            asked, labelled = self.asked, self._labelled
            try:
                model = self._call("train", [self.cases[number].name for number in sorted(labelled)])
                self.on_model(model)
                self.model, self.message = model, ""
                self._suggest(labelled)
            except InputError as error:
                self.message = "\n".join(error.faults[:3])
            self.answered = asked

    def _suggest(self, labelled: frozenset[int]) -> None:
        """The last suggestions compete with a fresh sample."""
        left = [number for number in range(len(self.cases)) if number not in labelled]
        sample = self._random.sample(left, min(CANDIDATES, len(left)))
        doubts = {}
        for number in dict.fromkeys([*(n for n in self.suggested if n not in labelled), *sample]):
            if self._waiting.is_set():
                break
            with suppress(InputError):  # the page names an unreadable image when it comes to it
                doubts[number] = self._call("doubt", *self.cases[number])
        self.suggested = sorted(doubts, key=doubts.__getitem__, reverse=True)[:SUGGESTED]

    def _call(self, *request: Any) -> Any:
        if not (self._closed or (self._process and self._process.is_alive())):
            context = multiprocessing.get_context("spawn")
            self._pipe, far_end = context.Pipe()
            process = context.Process(target=_serve, args=(self.graph, far_end), daemon=True)
            process.start()
            far_end.close()
            self._process = process
        try:
            self._pipe.send(request)
            reply = self._pipe.recv()
        except (EOFError, OSError):
            raise InputError("the training process died, perhaps for lack of memory.") from None
        if isinstance(reply, InputError):
            raise reply
        return reply


class _Worker:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def train(self, cases: Sequence[str]) -> Model:
        from modelgraph.training import train

        self.model = train(self.graph, cases)
        return self.model

    def doubt(self, case: str, paths: Mapping[str, str]) -> float:
        covariates = self.graph.covariates and self.graph.path(self.graph.covariates)
        return self.model.fit(paths, case=case, covariates=covariates).doubt


def _serve(graph: Graph, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server ends it
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    logging.disable(logging.WARNING)  # or each training would repeat them
    worker = _Worker(graph)
    with suppress(EOFError, BrokenPipeError):
        while True:
            name, *arguments = pipe.recv()
            try:
                pipe.send(getattr(worker, name)(*arguments))
            except InputError as error:
                pipe.send(error)
            except Exception as error:  # a bug must not stop the labelling
                logging.getLogger(__name__).exception("The training failed.")
                pipe.send(InputError(f"{type(error).__name__}: {error}"))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
