import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from modelgraph.cli.options import Root, Set


def command(
    graph_files: Annotated[list[Path], Argument(metavar="GRAPH...")],
    train: Path | None = None,
    test: Path | None = None,
    folds: Annotated[int | None, Option(min=2)] = None,
    root: Root = None,
    settings: Set = None,
) -> None:
    """Put graphs side by side on the same folds."""
    from modelgraph.evaluation import evaluate
    from modelgraph.io.cases import read_case_list
    from modelgraph.spec import load_graph

    graphs = [load_graph(file, settings or (), root) for file in graph_files]
    known, held = (read_case_list(file) if file else [] for file in (train, test))
    print(json.dumps([one.summary() for one in evaluate(graphs, known, held, folds)], indent=2))
