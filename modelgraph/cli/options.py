"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

GraphFile = Annotated[Path, Argument(metavar="GRAPH", help="A YAML graph.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A trained model.")]
Root = Annotated[Path | None, Option("--root", metavar="DIR", help="Base of the data paths, in place of the graph's.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change path.to.key. Repeatable.")]
Cases = Annotated[Path | None, Option("--cases", metavar="FILE", help="Case names, one a line.")]
Exclude = Annotated[Path | None, Option("--exclude", metavar="FILE", help="Rows of case,node that are not to be seen.")]
Covariates = Annotated[Path | None, Option("--covariates", metavar="FILE", help="In place of the graph's table.")]
Given = Annotated[list[str] | None, Option("--given", metavar="A=X,B=Y", help="For people with these covariates.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Jobs = Annotated[int | None, Option("--jobs", metavar="N", min=1, help="Cases at once. Default: one for each core.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace other results and changed files in the folder.")]
Scheduler = Annotated[str | None, Option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler.")]
