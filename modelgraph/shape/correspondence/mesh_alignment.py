"""Correspondence for meshes in any pose, with any vertices."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from modelgraph.arrays import Array
from modelgraph.parallel.threads import thread_map
from modelgraph.shape.correspondence.orientation import Alignment, Reference, turned
from modelgraph.shape.correspondence.registration import Template
from modelgraph.shape.correspondence.remeshing import without_specks
from modelgraph.shape.correspondence.templates import (
    corresponding,
    learn_templates,
    template_cases,
    typical,
)
from modelgraph.shape.surfaces import Surface

REFLECTION_GAIN = 0.85  # of the best rotation's error: a reflection that leaves less marks a mirror image


def tidied(points: Array, faces: Array) -> Surface:
    """With coincident vertices merged, no specks or empty triangles, and all triangles facing outward."""
    points, merged = np.unique(points, axis=0, return_inverse=True)
    faces = merged.ravel()[faces]
    faces = faces[np.unique(np.sort(faces, 1), axis=0, return_index=True)[1]]
    faces = faces[(faces != np.roll(faces, 1, 1)).all(1)]
    return (
        without_specks(Surface(points, _wound_alike(points, faces))).outward() if len(faces) else Surface(points, faces)
    )


def _wound_alike(points: Array, faces: Array) -> Array:
    """Each triangle and its reverse are nodes, joined to those that run along a shared edge the other way."""
    count, ends = len(faces), np.stack([faces, np.roll(faces, -1, 1)], -1).reshape(-1, 2)
    keys = ends.min(1) * len(points) + ends.max(1)
    order = np.argsort(keys)
    shared = np.flatnonzero(np.diff(keys[order]) == 0)
    a, b = order[shared], order[shared + 1]
    clash = ends[a, 0] == ends[b, 0]
    pairs = np.r_[a // 3, a // 3 + count], np.r_[b // 3 + count * clash, b // 3 + count * ~clash]
    side = connected_components(sparse.coo_array((np.ones(2 * len(a)), pairs), (2 * count,) * 2), directed=False)[1]
    # Of a piece's two windings, the one that most of its triangles have.
    votes = np.bincount(side[:count], minlength=side.max() + 1) + np.arange(side.max() + 1) / (2 * count)
    return np.where((votes[side[:count]] >= votes[side[count:]])[:, None], faces, faces[:, ::-1])


def orientations(surfaces: Sequence[Surface], reflect: bool, template: Surface | None = None) -> list[Array]:
    """For each, the matrix that turns it like the template or the others. `reflect` allows a reflection."""
    reference = Reference({"": template or typical([surfaces[i] for i in template_cases(len(surfaces))])})

    def orientation(surface: Surface) -> Array:
        alignment = Alignment(reference, {"": surface})
        proper = alignment.best()
        mirrored = alignment.best(-1) if reflect else proper
        return (mirrored if mirrored.error < REFLECTION_GAIN * proper.error else proper).turn

    turns = thread_map(orientation, surfaces, "Aligning")
    return [-turn for turn in turns] if not template and np.linalg.det(turns).sum() < -0.5 else turns


def correspond(surfaces: Sequence[Surface], turns: Sequence[Array], template: Surface | int) -> list[Surface]:
    """A template on each surface, where it lies. It faces outward, or is a number of points to learn one with."""
    cases = [{"": turned(surface, turn)} for surface, turn in zip(surfaces, turns, strict=True)]
    if isinstance(template, Surface):
        templates = {"": Template(template)}
    else:
        templates = learn_templates([cases[i] for i in template_cases(len(cases))], {"": template})
    fits = thread_map(lambda case: corresponding(templates, case)[""], cases, "Fitting the template")
    return [turned(fit, turn.T) for fit, turn in zip(fits, turns, strict=True)]
