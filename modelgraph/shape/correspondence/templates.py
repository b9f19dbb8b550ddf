"""Corresponding points on many cases' outlines or surfaces, through a template learned from them."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from modelgraph.arrays import Array, spaced_indices
from modelgraph.parallel.threads import thread_map
from modelgraph.shape.correspondence.registration import Target, Template, aligned, centred
from modelgraph.shape.correspondence.remeshing import remeshed, topology
from modelgraph.shape.pose import MIRROR, generalised_procrustes
from modelgraph.shape.surfaces import Surface

TEMPLATE_CASES = 16  # cases of each structure that shape its template

Case = Mapping[str, Surface]
"""The structures that one case shows, by name."""


def template_cases(count: int) -> Array:
    return spaced_indices(count, TEMPLATE_CASES)


def typical(surfaces: Sequence[Surface]) -> Surface:
    """Of those with the commonest pieces and holes, the one whose size and extents are nearest the median."""
    kinds = [topology(surface) for surface in surfaces]
    counts = Counter(kinds)
    usual = max(counts, key=lambda kind: (counts[kind], -kind[0], kind[1]))
    alike = [surface for surface, kind in zip(surfaces, kinds, strict=True) if kind == usual]
    traits = np.log([[*np.sqrt(np.abs(principal_axes(one)[0]) + 1e-12), one.sizes.sum()] for one in alike])
    return alike[np.abs(traits - np.median(traits, 0)).sum(1).argmin()]


def principal_axes(surface: Surface) -> tuple[Array, Array]:
    """The variances, and a rotation whose columns are their directions."""
    variances, axes = np.linalg.eigh(np.cov(surface.centres.T, aweights=surface.sizes, ddof=0))
    return variances, axes * np.sign(np.linalg.det(axes)) ** (np.arange(len(axes)) == 0)


def learn_templates(
    cases: Sequence[Case], counts: Mapping[str, int], twins: Mapping[str, str] = {}
) -> dict[str, Template]:
    """The mean of a typical case's boundary fitted to all `cases`, which are roughly alike in orientation.

    `twins` gives the structure whose template, reflected, a structure takes.
    """
    examples = {name: typical([case[name] for case in cases if name in case]) for name in counts}
    first = _templates(examples, counts, twins)

    def points(case: Case) -> Array:
        # Each by itself, as the examples come from different cases.
        fits = {name: corresponding(first, {name: surface})[name] for name, surface in case.items()}
        return joined(first, fits)

    mean = generalised_procrustes(np.array(thread_map(points, cases)))[0]
    means = np.split(mean, np.cumsum([len(one.surface.points) for one in first.values()])[:-1])
    examples = {name: Surface(own, first[name].surface.cells) for name, own in zip(first, means, strict=True)}
    return _templates(examples, counts, twins)


def _templates(examples: Case, counts: Mapping[str, int], twins: Mapping[str, str]) -> dict[str, Template]:
    templates = {name: Template(remeshed(examples[name], counts[name])) for name in counts if name not in twins}
    for name, twin in twins.items():
        own = templates[twin].surface
        mirrored = Surface(own.points * MIRROR[: own.points.shape[1]], own.cells[:, ::-1])
        target = Target(examples[name], len(own.points))
        templates[name] = Template(centred([mirrored], [target])[0])
    return {name: templates[name] for name in counts}


def corresponding(templates: Mapping[str, Template], case: Case) -> dict[str, Surface]:
    """The templates on a case. They turn together first, so that a round structure's points follow its neighbours."""
    targets = [Target(surface, len(templates[name].surface.points)) for name, surface in case.items()]
    starts = aligned(centred([templates[name].surface for name in case], targets), targets)
    return {
        name: templates[name].fitted(start, target) for name, start, target in zip(case, starts, targets, strict=True)
    }


def joined(templates: Mapping[str, Template], fits: Case) -> Array:
    """All the structures' points, with NaN for those that are absent."""
    return np.vstack(
        [fits[name].points if name in fits else one.surface.points * np.nan for name, one in templates.items()]
    )
