import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from modelgraph.cli.options import GraphFile, Json, Root, Set
from modelgraph.cli.terminal import print_table, tell

Picture = Annotated[Path | None, Option("-o", "--output", metavar="PICTURE", help="Draw it: .svg, .png or .pdf.")]


def command(
    graph_file: GraphFile, as_json: Json = False, picture: Picture = None, root: Root = None, settings: Set = None
) -> None:
    """Show the stages, what is free, driven and held, and the effective weights. Needs no data."""
    from modelgraph.compiler import compile_graph
    from modelgraph.compiler.explanation import explanation
    from modelgraph.spec import load_graph

    plan = compile_graph(load_graph(graph_file, settings or (), root))
    if picture:
        from modelgraph.report.graph_picture import save_graph_picture

        save_graph_picture(plan, picture)
        tell(f"Wrote {picture}.")
    if as_json:
        print(json.dumps(explanation(plan), indent=2))
    else:
        _print(explanation(plan))


def _print(explained: dict[str, Any]) -> None:
    problems = [(stage, problem) for stage in explained["stages"] for problem in stage["problems"]]
    overview = [
        [
            stage["name"],
            _action(stage, problem),
            "-" if stage["predicts"] else stage["scales"],
            problem["optimizer"]["method"],
            *(str(len(problem[key])) for key in ("free", "driven", "held")),
        ]
        for stage, problem in problems
    ]
    print_table(["stage", "does", "scales", "optimizer", "free", "driven", "held"], overview, 4)
    for stage, problem in problems:
        print(f"\n{stage['name']}: {_action(stage, problem)}\n")
        print_table(["node", "pose", "shape"], [[n, *p.values()] for n, p in problem["parameters"].items()], 3)
        print()
        terms = [[term[key] for key in ("node", "kind", "formula", "derivation")] for term in problem["terms"]]
        print_table(["node", "term", "weight", "derivation"], terms, 4)
    if any(term["weight"] is None for _, problem in problems for term in problem["terms"]):
        print("\nαc and αs are `alpha: auto` of supervising and generic nodes. Training settles them for each scale.")


def _action(stage: dict[str, Any], problem: dict[str, Any]) -> str:
    return f"{'predict via' if stage['predicts'] else 'optimise'} {problem['node']}"
