from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from modelgraph.cli.terminal import tell
from modelgraph.errors import InputError


def command(
    folder: Annotated[Path, Argument(metavar="DATA_DIR", help="A folder of images, with landmarks or masks.")],
    output: Annotated[Path, Option("-o", "--output", metavar="GRAPH", help="The YAML file to write.")],
    force: Annotated[bool, Option("--force", help="Replace GRAPH if it exists.")] = False,
) -> None:
    """Propose a commented graph for a folder of data."""
    if output.exists() and not force:
        raise InputError(f"{output}: exists already. Choose another name, or replace it with --force.")
    from modelgraph.data.proposal import propose
    from modelgraph.io.atomic import replacing

    proposal = propose(folder, output.parent)
    with replacing(output) as draft:
        draft.write_text(proposal.text, "utf-8")
    tell(f"Found {proposal.summary}.")
    for note in proposal.notes:
        tell(note)
    tell(f"Wrote {output}. Next: modelgraph check {output}")
