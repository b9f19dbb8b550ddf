"""Fitting many images in memory, with no folder of results."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from modelgraph.errors import InputError, suggest
from modelgraph.model import Model, Result
from modelgraph.model.cases import input_name
from modelgraph.model.inputs import covariates_of
from modelgraph.parallel.threads import thread_map
from modelgraph.study.finding import find_images
from modelgraph.study.frames import frame_of


class Results(Sequence[Result]):
    """In the order given. One is found by its place or by its case's name."""

    def __init__(self, results: Iterable[Result]) -> None:
        self._results = list(results)
        self._named = {result.case: result for result in self._results}

    def __len__(self) -> int:
        return len(self._results)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            if key not in self._named:
                raise KeyError(f'there is no case "{key}".{suggest(key, map(str, self._named))}')
            return self._named[key]
        return Results(self._results[key]) if isinstance(key, slice) else self._results[key]

    def to_frame(self, table: str = "cases") -> Any:
        """A pandas table of the `cases`, their `landmarks` or their `measures`."""
        return frame_of(self, table)

    def __repr__(self) -> str:
        counts = Counter(result.status for result in self)
        return (
            f"<Results of {len(self)} cases: {counts['ok']} ok, {counts['review']} review, {counts['failed']} failed>"
        )


def fit_many(model: Model, images: Any, covariates: Any = None, **options: Any) -> Results:
    table = covariates_of(model.graph, covariates) if isinstance(covariates, str | PathLike) else None

    def fit(item: tuple[str, Any]) -> Result:
        case, image = item
        try:
            return model.fit(image, case=case, covariates=table.row(case) if table else covariates, **options)
        except InputError as error:
            return Result({}, {}, {}, (), "failed", str(error), np.inf, case=case, model=model)

    results = Results(thread_map(fit, _named(model, images), "Fitting"))
    if failed := [result for result in results if result.status == "failed"]:
        first = f'"{failed[0].case}": {failed[0].message}'
        logging.getLogger("modelgraph").warning(f"{len(failed)} of {len(results)} cases failed, such as {first}")
    return results


def _is_by_source(model: Model, images: Mapping[Any, Any]) -> bool:
    """Whether it has a folder or a pattern for each of some sources, as opposed to an input for each case."""
    return bool(images) and all(
        source in model.inputs and isinstance(item, str | PathLike) and ("{case}" in str(item) or os.path.isdir(item))
        for source, item in images.items()
    )


def _named(model: Model, images: Any) -> list[tuple[str, Any]]:
    """A file's case is its name, and anything else's is its place. Files that share a name go by their paths."""
    if isinstance(images, str | PathLike):
        return list(find_images(model, [os.fspath(images)], {}, Path(os.devnull)).items())
    if isinstance(images, Mapping) and _is_by_source(model, images):
        patterns = {source: os.fspath(item) for source, item in images.items()}
        return list(find_images(model, [], patterns, Path(os.devnull)).items())
    if isinstance(images, Mapping):
        return [(str(case), image) for case, image in images.items()]
    images = list(images)
    paths = [Path(one) if isinstance(one, str | PathLike) else None for one in images]
    names = [input_name(path) if path else str(place) for place, path in enumerate(paths)]
    counts = Counter(names)
    names = [path.as_posix() if path and counts[name] > 1 else name for name, path in zip(names, paths, strict=True)]
    return list(zip(names, images, strict=True))
