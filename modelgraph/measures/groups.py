"""Named groups of landmarks, from the graph or from the files that it names."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import refuse, suggest
from modelgraph.spec import Graph
from modelgraph.spec.values import MAX_LANDMARKS

MAX_GROUP_BYTES = 100_000_000


def resolve_groups(graph: Graph) -> dict[str, tuple[str, Array]]:
    """Each group's source and indices, with those in files read."""
    groups, faults = {}, []
    files: dict[str, Any] = {}
    for name, group in graph.groups.items():
        try:
            if group.file is None:
                indices = graph.landmarks_of(group)
            else:
                path = graph.path(group.file)
                if path not in files:
                    files[path] = _read_json(Path(path))
                indices = _listed(files[path], group.key or name)
            groups[name] = graph.source_of(group), np.array(indices, np.int64)
        except ValueError as error:
            faults.append(graph.fault(("groups", name, "file"), f"{graph.path(group.file or '')}: {error}"))
    refuse(faults)
    return groups


def _read_json(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_GROUP_BYTES:
            raise ValueError(f"a file of groups may have at most {MAX_GROUP_BYTES:,} bytes.")
        return json.loads(path.read_bytes(), object_pairs_hook=_once_each)
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}.") from error
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(f"is not JSON: {error}.") from error


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError(f'has "{next(key for key, value in pairs if found.pop(key, pairs) is pairs)}" twice.')
    return found


def _listed(content: Any, key: str) -> list[int]:
    if isinstance(content, dict):
        if key not in content:
            raise ValueError(f'has no list "{key}".{suggest(key, content)}')
        content = content[key]
    if not isinstance(content, list) or not content:
        raise ValueError(f'"{key}" must be a list of landmark indices, such as [0, 1, 5].')
    for item in content:
        if type(item) not in (int, float) or not 0 <= item < MAX_LANDMARKS or item % 1:
            raise ValueError(f'"{key}" holds {item!r:.40}, which is not an index from 0.')
    return list(dict.fromkeys(map(int, content)))
