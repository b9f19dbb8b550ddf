from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from modelgraph.cli.terminal import tell


def command(
    kind: Annotated[str, Argument(metavar="KIND", help="pelvis, pelvis_outlines, spine, hand, heart or femur.")],
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    count: Annotated[int, Option(metavar="N", min=1, max=100_000, help="Cases. A fifth are listed as tests.")] = 42,
    size: Annotated[
        tuple[int, int] | None, Option(metavar="WIDTH HEIGHT", help="In pixels. Default: the example graph's.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="Another seed gives other cases.")] = 0,
) -> None:
    """Write synthetic images and landmarks for the example graphs."""
    from modelgraph.demo.folders import write_phantoms

    spacing = write_phantoms(kind, folder, count, size, seed).spacing
    tell(f"Wrote {count} synthetic {kind} phantoms to {folder}. Their spacing is {spacing:.6g} mm per pixel.")
