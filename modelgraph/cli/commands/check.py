from typing import Annotated

from typer import Option

from modelgraph.cli.options import GraphFile, Root, Set


def command(
    graph_file: GraphFile,
    no_data: Annotated[bool, Option("--no-data", help="Check the graph alone.")] = False,
    root: Root = None,
    settings: Set = None,
) -> None:
    """Check a graph and its data, and tell every fault at once."""
    from modelgraph.compiler import compile_graph
    from modelgraph.spec import load_graph

    graph = load_graph(graph_file, settings or (), root)
    plan = compile_graph(graph)
    summary = f"{graph.name}: {len(graph.nodes)} nodes, {len(plan.stages)} stages"
    if not no_data:
        from modelgraph.training.loading import load_dataset

        summary += f", {len(load_dataset(graph).cases)} cases"
    print(f"{summary}. No faults.")
