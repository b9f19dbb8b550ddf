import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from modelgraph.cli.options import Cases, Covariates, Json, Overwrite, Root, Set
from modelgraph.cli.terminal import print_table, tell
from modelgraph.errors import InputError

if TYPE_CHECKING:
    from modelgraph.statistics import Analysis

MOST_GROUPS = 6  # named beside a term


def command(
    graph_file: Annotated[Path, Argument(metavar="GRAPH", help="A YAML graph, or with --landmarks a trained model.")],
    node: Annotated[str, Argument(metavar="NODE", help="A generic or connecting node.")],
    terms: Annotated[
        list[str] | None, Option("--terms", metavar="A,B", help="Columns of the covariates, and size.")
    ] = None,
    landmarks: Annotated[
        Path | None, Option("--landmarks", metavar="FILE", help="A fit's results, in place of the graph's labels.")
    ] = None,
    covariates: Covariates = None,
    categorical: Annotated[
        list[str] | None, Option("--categorical", metavar="A,B", help="Terms whose numbers are codes of groups.")
    ] = None,
    permutations: Annotated[int, Option("--permutations", metavar="N", help="How many, for each test.")] = 9999,
    new: Annotated[Path | None, Option("--score", metavar="FILE", help="Landmarks of new cases to score.")] = None,
    output: Annotated[Path | None, Option("-o", "--output", metavar="DIR", help="For pictures and tables.")] = None,
    as_json: Json = False,
    overwrite: Overwrite = False,
    cases: Cases = None,
    root: Root = None,
    settings: Set = None,
) -> None:
    """Test a node's shape against covariates, and show where it differs."""
    if new and not output:
        raise InputError("--score writes a table, so it needs -o DIR.")
    from modelgraph.io.cases import read_case_list
    from modelgraph.model import load_model
    from modelgraph.report.json_text import json_text
    from modelgraph.spec import load_graph
    from modelgraph.statistics import stats

    found = stats(
        load_model(graph_file).with_settings(settings or ())
        if zipfile.is_zipfile(graph_file)
        else load_graph(graph_file, settings or (), root),
        node,
        terms or (),
        landmarks=landmarks,
        covariates=covariates,
        cases=read_case_list(cases) if cases else None,
        categorical=categorical or (),
        permutations=permutations,
    )
    if output:
        from modelgraph.report.statistics_files import write_statistics

        write_statistics(output, found, found.score(new) if new else None, overwrite)
        tell(f"The results are in {output}.")
    if as_json:
        print(json_text(found.summary()))
        return
    _print(found, f"The shapes in {node}, each aligned by itself" if found.structures else f"The shape of {node}")
    for name, one in found.structures.items():
        _print(one, f"The shape of {name}")
    if found.layout:
        _print(found.layout, "Their layout, whatever their shapes")


def _print(analysis: "Analysis", title: str) -> None:
    cases, subjects, left_out = len(analysis.cases), analysis.subjects.max() + 1, len(analysis.left_out)
    counts = f"{cases} cases" + f" of {subjects} subjects" * int(subjects < cases)
    print(f"{title}: {counts}" + f", {left_out} left out" * bool(left_out))
    rows = []
    for term, test in zip(analysis.covariates, analysis.terms.values(), strict=True):
        labels = term.labels
        groups = ", ".join(labels) if len(labels) <= MOST_GROUPS else f"{len(labels)} groups"
        values = f"{labels[0]} to {labels[-1]}" if term.is_number else groups
        values += ", within subjects" * test.within_subjects
        rows.append(
            [term.name, values, f"{test.df}, {test.residual_df}", f"{test.r2:.3f}", f"{test.f:.2f}", f"{test.p:.3g}"]
        )
    if rows:
        print_table(["term", "values", "df", "R²", "F", "p"], rows, 2)
    print()
