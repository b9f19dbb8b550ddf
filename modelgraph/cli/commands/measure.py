import sys
import zipfile
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from modelgraph.cli.options import Cases, Root, Set
from modelgraph.errors import InputError


def command(
    graph_file: Annotated[Path, Argument(metavar="GRAPH", help="A YAML graph, or with --landmarks a trained model.")],
    landmarks: Annotated[
        Path | None, Option("--landmarks", metavar="FILE", help="A fit's or other landmarks, in place of the graph's.")
    ] = None,
    output: Annotated[Path | None, Option("-o", "--output", metavar="FILE", help="In place of stdout.")] = None,
    sums: Annotated[bool, Option("--sums", help="Each subject's totals, in place of the cases.")] = False,
    cases: Cases = None,
    root: Root = None,
    settings: Set = None,
) -> None:
    """Compute a graph's measures on its own labels or on an earlier fit's landmarks, as CSV."""
    from modelgraph.spec import load_graph

    is_model = zipfile.is_zipfile(graph_file)
    if is_model and landmarks is None:
        raise InputError(f"{graph_file}: a model has no labels. Give --landmarks, or the graph.")
    if output and landmarks and output.resolve() in (landmarks.resolve(), landmarks.resolve().with_name("cases.csv")):
        raise InputError(f"{output}: is one of the fit's own tables, and would be lost. Write to another file.")
    graph = None if is_model else load_graph(graph_file, settings or (), root)
    from modelgraph.data.remeasuring import measure_labels, measure_table
    from modelgraph.io.cases import read_case_list
    from modelgraph.io.spreadsheet import csv_text, write_table
    from modelgraph.model import load_model

    given = graph or load_model(graph_file).with_settings(settings or ())
    graph, names = graph or given.graph, read_case_list(cases) if cases else None  # type: ignore[union-attr]
    if all(name.startswith("_") for name in graph.measures):
        raise InputError(f"{graph_file}: has no measures. Add some under `measures`, or by --set measures.NAME=….")
    measured = measure_table(given, landmarks, names) if landmarks else measure_labels(graph, names)
    header, *rows = measured.sums() if sums else measured.table()
    if output:
        write_table(output, header, rows)
    else:
        sys.stdout.write(csv_text([header, *rows]).replace("\r\n", "\n"))
