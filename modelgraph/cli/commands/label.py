from pathlib import Path
from typing import Annotated

from typer import Argument

from modelgraph.cli.serving import NoBrowser, Port, serve_page


def command(
    path: Annotated[Path, Argument(metavar="GRAPH_OR_FOLDER", help="A graph, or a folder of images.")],
    port: Port = 0,
    no_browser: NoBrowser = False,
) -> None:
    """Label images in a browser, with a model that learns as you go."""
    from modelgraph.labelling.first_graph import start_labelling

    serve_page(lambda: start_labelling(path), port, no_browser)
