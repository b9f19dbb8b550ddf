import csv
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from modelgraph.cli.options import ModelFile, Set
from modelgraph.errors import InputError
from modelgraph.progress import track


def command(
    model_file: ModelFile,
    images: Annotated[list[Path], Argument(metavar="IMAGE_OR_DIR...")],
    output: Annotated[Path, Option("-o", "--output", metavar="DIR")],
    settings: Set = None,
) -> None:
    """Find the landmarks in images."""
    from modelgraph.model import load_model

    model = load_model(model_file).with_settings(settings or ())
    paths = [file for path in images for file in (sorted(path.rglob("*.*")) if path.is_dir() else [path])]
    output.mkdir(parents=True, exist_ok=True)
    failed = False
    with (
        (output / "landmarks.csv").open("w", newline="") as marks,
        (output / "cases.csv").open("w", newline="") as cases,
    ):
        csv.writer(marks).writerow(["case", "source", "node", "landmark", "x", "y"])
        csv.writer(cases).writerow(["case", "status", "message"])
        for path in track(paths, "Fitting", len(paths)):
            try:
                result = model.fit(path)
            except InputError as error:
                csv.writer(cases).writerow([path.stem, "failed", error])
                failed = True
                continue
            csv.writer(cases).writerow([path.stem, result.status, result.message])
            for name, node in model.parts.nodes.items():
                for index, point in zip(node.anatomy.indices, result.nodes[name].landmarks, strict=True):
                    csv.writer(marks).writerow([path.stem, node.anatomy.source, name, index, *point.round(3)])
    raise Exit(int(failed))
