from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from modelgraph.cli.terminal import tell, tell_failures


def command(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to write.")] = Path("demo"),
) -> None:
    """Draw synthetic pelvis radiographs, train on some, fit the others and write a report."""
    from modelgraph.cli.figures import print_figures
    from modelgraph.demo.tour import GRAPH, MODEL, NOTE, REPORT, run_demo
    from modelgraph.evaluation.outcome import summaries

    [figures] = summaries([run_demo(folder)])
    print(f"\n{NOTE}\n")
    print_figures([figures])
    tell_failures(figures["failures"])
    tell(f"The graph is {folder / GRAPH}, the model {folder / MODEL}, and the overlays are in {folder / 'overlays'}.")
    tell(f"Open {folder / REPORT} in a browser.")
    raise Exit(int(bool(figures["failed"])))
