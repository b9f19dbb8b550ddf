from modelgraph.cli.options import GraphFile, Root, Set
from modelgraph.cli.terminal import print_table


def command(graph_file: GraphFile, root: Root = None, settings: Set = None) -> None:
    """Show the stages, what is free, driven and held, and the effective weights."""
    from modelgraph.compiler import compile_graph
    from modelgraph.spec import load_graph

    for stage in compile_graph(load_graph(graph_file, settings or (), root)).stages:
        for problem in stage.problems:
            print(f"{stage.name}: {problem.node} by {problem.method}, {stage.scales} scales")
            print(f"free: {list(problem.free)}, driven: {dict(problem.driven)}, held: {list(problem.held)}")
            rows = [[t.node, t.kind, " · ".join(f"{f.form}[{f.node}]" for f in t.factors)] for t in problem.terms]
            print_table(["node", "term", "weight"], rows, 3)
