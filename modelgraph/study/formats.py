"""The files that `--write` adds for each case."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from modelgraph.errors import InputError, refuse, suggest
from modelgraph.io.landmarks.marks import LPS
from modelgraph.io.mask_writing import SUFFIXES, write_mask
from modelgraph.io.names import file_name
from modelgraph.io.pictures import write_colour_png
from modelgraph.model import Model, Result
from modelgraph.model.cases import takes_image
from modelgraph.solve.fit import user_matrix
from modelgraph.study.tables import landmark_labels

KINDS = ("masks", "overlays", "pts", "slicer", "meshes", "report")
Writer = Callable[[Result, str, Path], None]


def checked_kinds(model: Model, kinds: Iterable[str], inputs: Iterable[Mapping[str, str]]) -> set[str]:
    """Refuses, before any fit, what the model cannot give from the cases' `inputs`."""
    wanted = {kind.strip().lower() for kind in kinds} - {""}
    refuse(f'--write: there is no "{kind}" to write.{suggest(kind, KINDS)}' for kind in sorted(wanted - set(KINDS)))
    if (drawn := sorted(wanted & {"masks", "overlays"})) and not any(with_images(model, paths) for paths in inputs):
        raise InputError(
            f"--write {drawn[0]}: needs an image's grid, and no input is an image. Write meshes or report."
        )
    imaged = dict.fromkeys(model.parts.imaged, "image")
    needs = {"masks": "a closed outline or surface", "meshes": "a surface, which comes from meshes or 3D masks"}
    for kind in wanted & needs.keys():
        if not files_of(model, "case", imaged, [kind]):
            raise InputError(f'--write {kind}: no node of "{model.graph.name}" has {needs[kind]}.')
    return wanted


def with_images(model: Model, paths: Mapping[str, str]) -> list[str]:
    return [source for source, path in paths.items() if takes_image(model.parts, source, path)]


def files_of(model: Model, case: str, paths: Mapping[str, str], kinds: Iterable[str]) -> dict[str, Writer]:
    """By path below the output folder, for a case that has these inputs by source."""
    return {name: writer for kind in sorted(kinds) for name, writer in _of_kind(model, case, paths, kind)}


def _of_kind(model: Model, case: str, paths: Mapping[str, str], kind: str) -> Iterator[tuple[str, Writer]]:
    imaged, solids = with_images(model, paths), {model.graph.sources[source].view_of for source in paths}
    for source, part in model.parts.sources.items():
        stem = f"{kind}/{file_name(source)}/{case}" if len(model.parts.sources) > 1 else f"{kind}/{case}"
        if kind == "meshes":
            for name, node in model.parts.nodes_of(source).items():
                if node.anatomy.surface is not None:
                    yield f"meshes/{case}/{file_name(name)}.ply", partial(_mesh, model, name)
        elif kind == "pts":
            yield f"{stem}.pts", partial(_pts, source)
        elif kind == "slicer" and (source in paths or source in solids or not paths):
            yield f"{stem}.mrk.json", partial(_slicer, model, source)
        elif source not in imaged:
            continue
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
    points = result.sources[source].landmarks
    if not _space(model, source, result):  # Slicer shows such an input as LPS
        points = points * LPS
    write_slicer(path, points, names, result.images.get(source))


def _mesh(model: Model, node: str, result: Result, case: str, path: Path) -> None:
    from modelgraph.io.meshes import write_mesh

    anatomy = model.parts.nodes[node].anatomy
    seen = result.images.get(anatomy.source) or result.surfaces.get(anatomy.source)
    faces = np.asarray(anatomy.faces)[:, :: -1 if seen and np.linalg.det(user_matrix(seen)) < 0 else 1]
    write_mesh(path, result.nodes[node].landmarks, faces, _space(model, anatomy.source, result))


def _space(model: Model, source: str, result: Result) -> str | None:
    """That which the source's surface states, or else that of another surface in its frame."""
    frame = [name for name in result.surfaces if model.graph.frame_of(name) == model.graph.frame_of(source)]
    given = [name for name in frame if len(result.surfaces[name].given)]
    if source in result.images or not given:
        return "RAS"
    return result.surfaces[source if source in given else given[0]].space
