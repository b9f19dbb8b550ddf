"""Trees of dataclasses and arrays as a zip of JSON and .npy files. Reading one never runs code."""

import dataclasses
import json
import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from modelgraph.errors import InputError
from modelgraph.io.atomic import replacing

FORMAT_VERSION = 1
T = TypeVar("T", bound=type)
_CLASSES: dict[str, type] = {}
_TAGS: dict[type, str] = {}


def stored(tag: str) -> Callable[[T], T]:
    """Let a dataclass into archives. The tag and the field names are part of the file format."""

    def register(cls: T) -> T:
        _CLASSES[tag], _TAGS[cls] = cls, tag
        return cls

    return register


def write_archive(path: Path, header: dict[str, Any], content: Any) -> None:
    arrays: dict[int, tuple[str, np.ndarray]] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return {"array": arrays.setdefault(id(value), (f"arrays/{len(arrays)}.npy", value))[0]}
        if dataclasses.is_dataclass(value):
            fields = {field.name: encode(getattr(value, field.name)) for field in dataclasses.fields(value)}
            return {"type": _TAGS[type(value)], "fields": fields}
        if isinstance(value, dict):
            return {"mapping": {key: encode(inner) for key, inner in value.items()}}
        if isinstance(value, tuple | list):
            return [encode(inner) for inner in value]
        return value.item() if isinstance(value, np.generic) else value

    with replacing(path) as draft, draft.open("wb") as file:
        with zipfile.ZipFile(file, "w") as archive:
            described = {"format": "modelgraph", "format_version": FORMAT_VERSION} | header
            archive.writestr(zipfile.ZipInfo("header.json"), json.dumps(described, indent=1))
            archive.writestr(zipfile.ZipInfo("content.json"), json.dumps(encode(content)))
            for name, array in arrays.values():
                with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
        file.flush()
        os.fsync(file.fileno())


def read_archive(path: Path, prepare: Callable[[dict[str, Any]], Any] = dict) -> tuple[Any, Any]:
    """`prepare(header)` and the content. `prepare` runs first, so it can import the classes that the content needs."""
    arrays: dict[str, np.ndarray] = {}

    def decode(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(decode, value))
        if not isinstance(value, dict):
            return value
        if "array" in value:
            if value["array"] not in arrays:
                with archive.open(value["array"]) as member:
                    arrays[value["array"]] = np.lib.format.read_array(member, allow_pickle=False)
            return arrays[value["array"]]
        if "mapping" in value:
            return {key: decode(inner) for key, inner in value["mapping"].items()}
        return _CLASSES[value["type"]](**{key: decode(inner) for key, inner in value["fields"].items()})

    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read("header.json"))
            if (version := header["format_version"]) > FORMAT_VERSION:
                raise InputError(f"{path}: has format version {version}, from a newer modelgraph. Upgrade to open it.")
            return prepare(header), decode(json.loads(archive.read("content.json")))
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}.") from error
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, EOFError) as error:
        raise InputError(f"{path}: is not a modelgraph model, or is damaged: {error}") from error
