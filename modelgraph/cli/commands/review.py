from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from modelgraph.cli.options import ModelFile, Set
from modelgraph.cli.serving import NoBrowser, Port, serve_page


def command(
    model_file: ModelFile,
    results: Annotated[Path, Argument(metavar="RESULTS", help="The folder that `fit` wrote with this model.")],
    graph_file: Annotated[
        Path | None, Option("--graph", metavar="GRAPH", help="Whose labels to add to. Default: the model's.")
    ] = None,
    settings: Set = None,
    port: Port = 0,
    no_browser: NoBrowser = False,
) -> None:
    """Correct, accept or reject a study's fits in a browser, the most doubtful first."""
    from modelgraph.labelling.reviewer import Reviewer

    serve_page(lambda: Reviewer(model_file, results, graph_file, settings or ()), port, no_browser)
