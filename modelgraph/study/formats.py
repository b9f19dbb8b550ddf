"""The files that `--write` adds for each case."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from modelgraph.errors import InputError, refuse, suggest
from modelgraph.io.mask_writing import SUFFIXES, write_mask
from modelgraph.io.names import file_name
from modelgraph.io.pictures import write_colour_png
from modelgraph.model import Model, Result
from modelgraph.study.tables import landmark_labels

KINDS = ("masks", "overlays", "pts", "slicer", "meshes", "report")
Writer = Callable[[Result, str, Path], None]


def checked_kinds(model: Model, kinds: Iterable[str]) -> set[str]:
    """Refuses, before any fit, what the model cannot give."""
    wanted = {kind.strip().lower() for kind in kinds} - {""}
    refuse(f'--write: there is no "{kind}" to write.{suggest(kind, KINDS)}' for kind in sorted(wanted - set(KINDS)))
    imaged = model.parts.imaged
    needs = {"masks": "a closed outline or surface", "meshes": "a surface, which comes from meshes or 3D masks"}
    for kind in wanted & needs.keys():
        if not files_of(model, "case", imaged, [kind]):
            raise InputError(f'--write {kind}: no node of "{model.graph.name}" has {needs[kind]}.')
    return wanted


def files_of(model: Model, case: str, present: Iterable[str], kinds: Iterable[str]) -> dict[str, Writer]:
    """By path below the output folder, for a case that has images of the sources in `present`."""
    present = list(present)
    return {name: writer for kind in sorted(kinds) for name, writer in _of_kind(model, case, present, kind)}


def _of_kind(model: Model, case: str, present: list[str], kind: str) -> Iterator[tuple[str, Writer]]:
    for source, part in model.parts.sources.items():
        stem = f"{kind}/{file_name(source)}/{case}" if len(model.parts.sources) > 1 else f"{kind}/{case}"
        if kind == "meshes":
            for name, node in model.parts.nodes_of(source).items():
                if node.anatomy.surface is not None:
                    yield f"meshes/{case}/{file_name(name)}.ply", partial(_mesh, model, name)
        elif kind == "pts":
            yield f"{stem}.pts", partial(_pts, source)
        elif source not in present:
            continue
        elif kind == "slicer":
            yield f"{stem}.mrk.json", partial(_slicer, model, source)
        elif kind == "overlays":
            yield f"{stem}.png", partial(_overlay, model, source)
        elif kind == "masks" and _labels(model, source):
            yield stem + SUFFIXES[part.dimension], partial(_mask, model, source)


def rendered(writers: dict[str, Writer], result: Result, case: str) -> dict[str, bytes]:
    """As bytes, since only the run that holds the output folder writes there, and a worker may not see it.

    A writer may put a second file beside its own.
    """
    contents = {}
    for name, write in writers.items():
        suffix = ".nii.gz" if name.endswith(".nii.gz") else Path(name).suffix
        with tempfile.TemporaryDirectory(prefix="modelgraph-") as scratch:
            write(result, case, Path(scratch, "file" + suffix))  # ITK cannot open every name that a case may have
            for path in sorted(Path(scratch).iterdir()):
                contents[name.removesuffix(suffix) + path.name.removeprefix("file")] = path.read_bytes()
    return contents


def mask_legend(model: Model) -> list[tuple[str, str, int]]:
    imaged = model.parts.imaged
    return [(source, node, value) for source in imaged for node, value in _labels(model, source).items()]


def _labels(model: Model, source: str) -> dict[str, int]:
    from modelgraph.model.masks import label_values

    return label_values(model, source)


def _mask(model: Model, source: str, result: Result, case: str, path: Path) -> None:
    from modelgraph.model.masks import label_image

    write_mask(path, label_image(model, result, source))


def _overlay(model: Model, source: str, result: Result, case: str, path: Path) -> None:
    from modelgraph.report.overlay import draw_overlay

    caption = ": ".join(filter(None, [case, result.status, result.message]))
    overlay = draw_overlay(model, result.images[source], source, result.sources[source], None, caption)
    write_colour_png(path, np.asarray(overlay))


def _pts(source: str, result: Result, case: str, path: Path) -> None:
    from modelgraph.io.landmarks import write_pts

    write_pts(path, result.sources[source].landmarks)


def _slicer(model: Model, source: str, result: Result, case: str, path: Path) -> None:
    from modelgraph.io.landmarks import write_slicer

    names = [name for *_, name in landmark_labels(model, source)]
    write_slicer(path, result.sources[source].landmarks, names, result.images[source])


def _mesh(model: Model, node: str, result: Result, case: str, path: Path) -> None:
    from modelgraph.io.meshes import write_mesh

    write_mesh(path, result.nodes[node].landmarks, model.parts.nodes[node].anatomy.faces)
