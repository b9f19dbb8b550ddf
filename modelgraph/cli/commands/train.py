import time
from pathlib import Path
from typing import Annotated

from typer import Option

from modelgraph.cli.options import Cases, Exclude, GraphFile, Root, Set
from modelgraph.cli.terminal import counted, tell


def command(
    graph_file: GraphFile,
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The model file to write.")],
    cases: Cases = None,
    exclude: Exclude = None,
    root: Root = None,
    settings: Set = None,
) -> None:
    """Train a graph on its labelled cases."""
    from modelgraph.io.archive import require_writable
    from modelgraph.io.cases import read_case_list, read_exclusions
    from modelgraph.spec import load_graph

    graph, started = load_graph(graph_file, settings or (), root), time.perf_counter()
    require_writable(output)
    names, excluded = read_case_list(cases) if cases else None, read_exclusions(exclude) if exclude else None
    from modelgraph.model.files import FEWEST_MIXED, cases_file
    from modelgraph.training import train

    model = train(graph, names, exclude=excluded)
    model.save(output)
    seconds = time.perf_counter() - started
    tell(f"Trained {graph.name} on {counted(model.cases, 'case')} in {seconds:.1f} s, and wrote {output}.")
    advice = "Share the model without it." if model.cases >= FEWEST_MIXED else "With so few, the model shows them too."
    tell(f"{cases_file(output)} holds the training cases' names and shapes. {advice}")
