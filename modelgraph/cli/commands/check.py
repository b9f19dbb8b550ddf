from typing import Annotated

from typer import Option

from modelgraph.cli.options import Cases, Exclude, GraphFile, Root, Set
from modelgraph.cli.terminal import counted, tell
from modelgraph.errors import refuse


def command(
    graph_file: GraphFile,
    no_data: Annotated[bool, Option("--no-data", help="Check the graph alone.")] = False,
    cases: Cases = None,
    exclude: Exclude = None,
    root: Root = None,
    settings: Set = None,
) -> None:
    """Check a graph and its data, and tell every fault at once."""
    from modelgraph.compiler import compile_graph
    from modelgraph.spec import load_graph

    graph = load_graph(graph_file, settings or (), root)
    plan = compile_graph(graph)
    counts = {"node": len(graph.nodes), "stage": len(plan.stages)}
    warnings: list[str] = []
    if not no_data:
        from modelgraph.data.checking import check_data
        from modelgraph.io.cases import read_case_list, read_exclusions

        names, excluded = read_case_list(cases) if cases else None, read_exclusions(exclude) if exclude else None
        counts["case"], faults, warnings = check_data(graph, names, excluded)
        for warning in warnings:
            tell(f"warning: {warning}")
        refuse(faults)
    verdict = f"No sure faults, but {counted(len(warnings), 'warning')}." if warnings else "No faults."
    print(f"{graph.name}: {', '.join(map(counted, counts.values(), counts))}. {verdict}")
