"""Resolving a document: shorthands, `extends`, `--set` and `defaults`."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from modelgraph.errors import InputError
from modelgraph.spec.document import (
    MAX_DEPTH,
    MAX_VALUES,
    TOO_DEEP,
    TOO_MANY,
    Places,
    count_values,
    parse_document,
    read_document,
)
from modelgraph.spec.plugins import appearances, schemes
from modelgraph.spec.values import as_text

MAX_EXTENDS = 32
_SHORTHANDS = {"appearance": "model", "optimizer": "method"}
_CHOICES = {"model": (appearances, "regression"), "scheme": (schemes, "joint")}


def _node_like(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for section in map(document.get, ("nodes", "defaults", "stages")):
        items = section.values() if isinstance(section, dict) else section if isinstance(section, list) else ()
        yield from (item for item in items if isinstance(item, dict))


def expand_shorthands(document: dict[str, Any]) -> dict[str, Any]:
    for item in _node_like(document):
        for key, choice in _SHORTHANDS.items():
            if isinstance(item.get(key), str):
                item[key] = {choice: item[key]}
    return document


def plain(value: Any, depth: int = 0) -> Any:
    """A copy that shares nothing with the original, or with itself through aliases."""
    if depth > MAX_DEPTH:
        raise InputError(f"graph: {TOO_DEEP}")
    if isinstance(value, dict):
        return {as_text(key): plain(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(inner, depth + 1) for inner in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def merge(base: Any, change: Any) -> Any:
    """Mappings merge deeply, anything else replaces, and None deletes."""
    if isinstance(change, list):
        return [merge(None, item) for item in change]
    if not isinstance(change, dict):
        return change
    merged = _still_meant(base, change) if isinstance(base, dict) else {}
    for key, value in change.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge(merged.get(key), value)
    return merged


def _still_meant(base: dict[str, Any], change: dict[str, Any]) -> dict[str, Any]:
    """`base` without the keys that belong only to a choice that `change` replaces."""
    kept = dict(base)
    for key, (registry, default) in _CHOICES.items():
        old, new = base.get(key, default), change.get(key, base.get(key)) or default
        if old != new and old in registry and new in registry:
            fields = registry[new].settings.model_fields
            for name in registry[old].settings.model_fields.keys() - fields.keys():
                kept.pop(name, None)
            if key == "scheme" and kept.get("align") == "affine":
                del kept["align"]
    return kept


def _with_values(base: dict[str, Any], change: dict[str, Any]) -> dict[str, Any]:
    """A measure that is a bare expression keeps it as its `value` when `change` gives it a unit or a range."""
    old, new = base.get("measures"), change.get("measures")
    if not isinstance(old, dict) or not isinstance(new, dict):
        return base
    added = [name for name, keys in new.items() if isinstance(keys, dict) and "classes" not in keys]
    return base | {"measures": old | {name: {"value": old[name]} for name in added if isinstance(old.get(name), str)}}


def read_with_parents(path: Path, children: tuple[Path, ...] = ()) -> tuple[dict[str, Any], Places]:
    document, places = read_document(path)
    if not isinstance(document, dict):
        raise InputError(f"{path}:1:1: a graph is a mapping with the keys sources and nodes.")
    return with_parents({"name": path.stem} | document, places, path.parent, (*children, path.resolve()))


def with_parents(
    document: dict[str, Any], places: Places, folder: Path, children: tuple[Path, ...] = ()
) -> tuple[dict[str, Any], Places]:
    document = expand_shorthands(plain(document))
    parent, root = document.pop("extends", None), as_text(document.get("root"))
    if isinstance(root, str) or (root is None and (parent is None or "root" in document)):
        document["root"] = os.path.abspath(folder / os.path.expanduser(root or "."))
    if parent is None:
        return merge(None, document), places
    if not isinstance(parent, str) or not os.path.isfile(folder / parent):
        raise InputError(places.fault(("extends",), f"there is no graph file {folder / str(parent)}."))
    if (folder / parent).resolve() in children:
        loop = " -> ".join(path.name for path in (*children, Path(parent)))
        raise InputError(places.fault(("extends",), f"the files extend each other in a loop: {loop}."))
    if len(children) > MAX_EXTENDS:
        raise InputError(places.fault(("extends",), f"at most {MAX_EXTENDS} files may extend each other."))
    base, inherited = read_with_parents(folder / parent, children)
    base = {key: value for key, value in base.items() if key not in ("name", "description")}
    return merge(_with_values(base, document), document), Places(places.file, inherited.marks | places.marks)


def with_setting(document: dict[str, Any], places: Places, setting: str) -> dict[str, Any]:
    """Apply one `path.to.key=value`. A number in the path counts into a list, from 0."""
    path, equals, text = setting.partition("=")
    keys, place = path.strip().split("."), f"--set {setting}"
    if not equals or not all(keys):
        raise InputError(f"{place}: write it as path.to.key=value.")
    if len(keys) > MAX_DEPTH:
        raise InputError(f"{place:.60}…: {TOO_DEEP}")
    bare_pattern = "{case}" in text and not re.match(r"""\s*(["'[]|{[^{}]*:)""", text)
    value = text if bare_pattern else plain(parse_document(text, place)[0])
    if keys == ["root"] and value is not None:
        value = os.path.abspath(text)
    if isinstance(value, str) and keys[-1] in _SHORTHANDS and keys[0] in ("nodes", "defaults", "stages"):
        value = {_SHORTHANDS[keys[-1]]: value}

    def change(base: Any, done: tuple[str | int, ...]) -> Any:
        if len(done) == len(keys):
            places.marks = {key: mark for key, mark in places.marks.items() if key[: len(done)] != done}
            places.marks[done] = place
            return value
        key = keys[len(done)]
        if not isinstance(base, list):
            places.marks.setdefault((*done, key), place)
            return {key: change(base.get(key) if isinstance(base, dict) else None, (*done, key))}
        if not key.isdecimal() or int(key) >= len(base):
            raise InputError(f'{place}: "{key}" must be a position in the list, from 0 to {len(base) - 1}.')
        index = int(key)
        item = merge(base[index], change(base[index], (*done, index)))
        return [*base[:index], *([] if item is None else [item]), *base[index + 1 :]]

    changes = expand_shorthands(change(document, ()))
    return merge(_with_values(document, changes), changes)


def with_defaults(document: dict[str, Any], places: Places) -> dict[str, Any]:
    defaults, nodes = document.get("defaults"), document.get("nodes")
    if not isinstance(defaults, dict) or not isinstance(nodes, dict):
        return document
    filled, count = dict(nodes), 0
    for name, node in nodes.items():
        kind = node.get("kind") if isinstance(node, dict) else None
        if isinstance(kind, str) and isinstance(defaults.get(kind), dict):
            filled[name] = merge(defaults[kind], node)
            if (count := count + count_values(filled[name])) > MAX_VALUES:
                raise InputError(places.fault(("defaults", kind), TOO_MANY))
            places.inherit(("nodes", name), ("defaults", kind), defaults[kind])
    return document | {"nodes": filled}
