from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from modelgraph.cli.terminal import print_table, tell
from modelgraph.errors import InputError, refuse

POINTS = 2000


def command(
    meshes: Annotated[list[Path], Argument(metavar="MESH...", help="Meshes of one structure, or folders of them.")],
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="Where to write NAME.ply for each.")],
    points: Annotated[
        int | None, Option("--points", metavar="N", min=20, max=20_000, help="Vertices on each. Default: 2000.")
    ] = None,
    template_file: Annotated[
        Path | None, Option("--template", metavar="MODEL_OR_MESH", help="Use its vertices and triangles.")
    ] = None,
    node: Annotated[str | None, Option("--node", metavar="NAME", help="Which of the model's surfaces.")] = None,
    mirror: Annotated[
        bool | None,
        Option("--mirror/--no-mirror", help="Whether mirror images, such as left and right, are reflected."),
    ] = None,
) -> None:
    """Bring loose meshes, in any pose and with any vertices, into point correspondence."""
    from modelgraph.io.meshes import read_mesh, stated_space, write_mesh

    if points and template_file:
        raise InputError("a template has its own vertices, so give either --points or --template.")
    if node and not template_file:
        raise InputError("--node needs a model as --template.")
    files = _by_name(meshes, output, 1 if template_file else 2)
    import numpy as np

    from modelgraph.model.template import read_template
    from modelgraph.shape.correspondence.mesh_alignment import correspond, orientations, tidied

    template, surfaces, faults = read_template(template_file, node) if template_file else None, [], []
    for path in files.values():
        try:
            vertices, faces = read_mesh(path)
            if faces is None or not (surface := tidied(vertices, faces)).sizes.sum():
                raise InputError(f"{path}: has no triangles, and correspondence needs a surface.")
            surfaces.append(surface)
        except InputError as error:
            faults += error.faults
    refuse(faults)
    turns = orientations(surfaces, mirror is not False, template)
    mirrored = ", ".join(path.name for path, turn in zip(files.values(), turns, strict=True) if np.linalg.det(turn) < 0)
    if mirrored and not mirror:
        raise InputError(
            f"these look like mirror images of the {'template' if template else 'rest'}: {mirrored}. "
            "Give --mirror to match left with right, or --no-mirror if they are all of one side."
        )
    fits, rows = correspond(surfaces, turns, template or points or POINTS), []
    for name, surface, fit in zip(files, surfaces, fits, strict=True):
        write_mesh(output / name, fit.points, fit.cells, stated_space(files[name]))
        misses = fit.nearest(surface.samples(4 * len(fit.points))[0]).distances
        rows.append([name, f"{misses.mean():.3g}", f"{misses.max():.3g}"])
    print_table(["mesh", "mean distance", "greatest"], rows)
    if mirrored:
        tell(f"Matched as mirror images: {mirrored}.")
    tell(f"Wrote {len(fits)} meshes of {len(fits[0].points)} vertices to {output}.")


def _by_name(given: list[Path], output: Path, fewest: int) -> dict[str, Path]:
    """Each input, by the name of its output."""
    from modelgraph.io.meshes import MESH_SUFFIXES

    files: dict[str, Path] = {}
    for item in given:
        inside = sorted(p for p in item.iterdir() if p.suffix.lower() in MESH_SUFFIXES) if item.is_dir() else [item]
        for path in inside:
            name = f"{path.stem}.ply"
            if (other := files.setdefault(name, path)) != path:
                raise InputError(f"{other} and {path} would both be written as {name}. Rename one.")
    if len(files) < fewest:
        raise InputError(f"correspondence needs two meshes or more, or one and --template, but found {len(files)}.")
    if taken := [name for name in files if (output / name).exists()]:
        raise InputError(f"{output / taken[0]} is already there. Choose another folder, or remove it.")
    return files
