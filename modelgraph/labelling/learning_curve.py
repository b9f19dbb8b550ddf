"""The held-out error as labels grow, kept from one run to the next."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from modelgraph.errors import InputError
from modelgraph.io.folder import STATE
from modelgraph.labelling.storing import store
from modelgraph.model import Model
from modelgraph.report.embedding import digest
from modelgraph.spec import Graph


class LearningCurve:
    """It only informs, so a file that cannot be read or written is passed over."""

    def __init__(self, graph: Graph) -> None:
        self.path = Path(graph.root, STATE, f"curve-{digest(graph.as_mapping() | {'root': ''})}.json")
        self.errors: list[dict[str, Any]] = []
        """For each source: its name, its unit, and a history of [labelled cases, mean error]."""
        with suppress(OSError, ValueError):
            self.errors = json.loads(self.path.read_bytes())

    def add(self, model: Model) -> None:
        before = {one["source"]: one["history"] for one in self.errors}
        self.errors = [
            {
                "source": source,
                "unit": model.parts.sources[source].units,
                "history": [*(one for one in before.get(source, []) if one[0] < model.cases), [model.cases, error]],
            }
            for source, error in model.held_out_errors.items()
            if np.isfinite(error)
        ]
        with suppress(InputError):
            store(self.path, lambda draft: draft.write_text(json.dumps(self.errors)), None)
