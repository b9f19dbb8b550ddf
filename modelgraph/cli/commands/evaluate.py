import json
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from modelgraph.cli.options import Cases, Exclude, Jobs, Json, Overwrite, Root, Scheduler, Set
from modelgraph.cli.terminal import tell, tell_failures


def command(
    graph_files: Annotated[list[Path], Argument(metavar="GRAPH", help="YAML graphs.")],
    train: Annotated[Path | None, Option("--train", metavar="FILE", help="Cases to train on, one a line.")] = None,
    test: Annotated[Path | None, Option("--test", metavar="FILE", help="Cases to score.")] = None,
    folds: Annotated[str | None, Option("--folds", metavar="K|loo", help="Cross-validate, by subject.")] = None,
    cases: Cases = None,
    sweeps: Annotated[
        list[str] | None, Option("--sweep", metavar="KEY=A,B,C", help="Try each value of path.to.key. Repeatable.")
    ] = None,
    given: Annotated[
        list[str] | None,
        Option(
            "--given",
            metavar="[NODE=]KIND,…",
            help="For shapes alone, what a fit sees: cloud, sparse, part, views, view or pins. Repeatable.",
        ),
    ] = None,
    exclude: Exclude = None,
    as_json: Json = False,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="DIR", help="A folder for tables, plots and a report.")
    ] = None,
    overwrite: Overwrite = False,
    no_cache: Annotated[bool, Option("--no-cache", help="Train every node anew, to time the training.")] = False,
    root: Root = None,
    settings: Set = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Put graphs side by side on the same folds."""
    from modelgraph.cli.figures import print_figures
    from modelgraph.evaluation import evaluate
    from modelgraph.evaluation.outcome import summaries
    from modelgraph.evaluation.variants import read_sweeps, variants_of
    from modelgraph.io.cases import read_case_list, read_exclusions

    sweep = read_sweeps(sweeps or ())
    names = [variant.name for variant in variants_of(graph_files, sweep, settings or (), root, given or ())]
    lists: dict[str, Any] = {"train": train, "test": test, "cases": cases}
    lists = {key: read_case_list(file) for key, file in lists.items() if file}
    count: Any = folds and (int(folds) if folds.isdecimal() else folds.lower())
    excluded = read_exclusions(exclude) if exclude else None
    with ExitStack() as stack:
        if output:
            from modelgraph.io.folder import output_folder
            from modelgraph.report.evaluation_files import check_room, write_evaluations

            check_room(folder := stack.enter_context(output_folder(output, "evaluate", overwrite)), names)
        evaluations = evaluate(
            graph_files,
            **lists,
            folds=count,
            sweep=sweep,
            given=given or (),
            settings=settings or (),
            root=root,
            exclude=excluded,
            cache=not no_cache,
            jobs=jobs,
            scheduler=scheduler,
        )
        figures = summaries(evaluations)
        try:  # neither a closed pipe nor a full disk should cost the other output
            print(json.dumps(figures, indent=2)) if as_json else print_figures(figures)
        finally:
            if output:
                write_evaluations(folder, evaluations)
                tell(f"The results are in {output}.")
    for one in figures:
        tell_failures(one["failures"], f"{one['graph']}: ")
    raise Exit(int(any(one["failed"] for one in figures)))
