from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from modelgraph.cli.options import Covariates, Given, ModelFile
from modelgraph.cli.terminal import print_table, tell

MOST_ROWS = 10
MAX_SAMPLES = 10_000


def command(
    model_file: ModelFile,
    node: Annotated[str, Argument(metavar="NODE", help="A generic or connecting node.")],
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="For pictures, tables and shapes.")],
    samples: Annotated[int, Option("--sample", metavar="N", min=0, max=MAX_SAMPLES, help="Write N random shapes.")] = 0,
    partial: Annotated[
        Path | None, Option("--complete", metavar="FILE", help="Fill in the landmarks that this file lacks.")
    ] = None,
    given: Given = None,
    covariates: Covariates = None,
) -> None:
    """Show a node's shape modes, and how well they model its cases."""
    from modelgraph.model import load_model
    from modelgraph.report.space_files import Folder, write_space
    from modelgraph.shapespace import space_of
    from modelgraph.shapespace.completing import completed_file
    from modelgraph.shapespace.conditioning import read_given
    from modelgraph.shapespace.quality import quality_of

    model = load_model(model_file)
    space = space_of(model, node, read_given(given or ()), covariates)
    if partial:
        whole = completed_file(model, space_of(model, node) if given else space, partial)
        written = Folder(output, space.name, space).write_shape(f"completed_{partial.stem}", whole)[0]
        tell(f"Completed {partial} as {output / written}.")
    quality = quality_of(space, model.graph.seed)
    write_space(output, model, space, quality, samples)
    tell(f"{node}: {len(space.modes)} modes from {len(space.shapes)} shapes. Wrote {output}.")
    if not space.names:
        tell(f"No .mgcases file lies beside {model_file}, so the cases' scores and the model's quality are left out.")
    if not space.names or given:
        return
    if not space.exact:
        tell("The model keeps only some modes, so it cannot be scored against its cases. Train with `modes: all`.")
        return
    columns = zip(quality.counts, quality.compactness, quality.generalisation, quality.specificity, strict=True)
    rows = [[str(count), f"{share:.1%}", f"{miss:.3g}", f"{gap:.3g}"] for count, share, miss, gap in columns]
    header = ["modes", "compactness", f"generalisation, {space.units}", f"specificity, {space.units}"]
    print_table(header, rows[:MOST_ROWS] + rows[MOST_ROWS:][-1:], 0)
