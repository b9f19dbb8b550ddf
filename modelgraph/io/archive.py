"""Trees of dataclasses and arrays as a zip of JSON and .npy files. Reading one never runs code."""

import dataclasses
import hashlib
import json
import os
import re
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from modelgraph.errors import InputError
from modelgraph.io.atomic import replacing
from modelgraph.io.migrations import OLDEST_VERSION, from_version_2
from modelgraph.io.npy import read_npy
from modelgraph.io.text import reading

FORMAT_VERSION = 3
MAX_BYTES = 4_000_000_000
MAX_JSON_BYTES = 50_000_000
T = TypeVar("T", bound=type)
_CLASSES: dict[str, type] = {}
_TAGS: dict[type, str] = {}


def stored(tag: str) -> Callable[[T], T]:
    """Let a dataclass into archives. The tag and the field names are part of the file format."""

    def register(cls: T) -> T:
        _CLASSES[tag], _TAGS[cls] = cls, tag
        return cls

    return register


def _build(tag: str, /, **fields: Any) -> Any:
    return _CLASSES[tag](**fields)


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
            archive.comment = _seal(archive)
            _limit(path, archive)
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
                    arrays[value["array"]] = read_npy(member, archive.getinfo(value["array"]).file_size)
            return arrays[value["array"]]
        if "mapping" in value:
            return {key: decode(inner) for key, inner in value["mapping"].items()}
        fields = {key: decode(inner) for key, inner in value["fields"].items()}
        if header["format_version"] == OLDEST_VERSION:
            return from_version_2(_build, value["type"], fields)
        return _build(value["type"], **fields)

    with reading(path, "a modelgraph model"):
        size = path.stat().st_size
        try:
            archive = zipfile.ZipFile(path)
        except zipfile.BadZipFile as error:
            raise InputError(f"{path}: is not a modelgraph model, or is cut short.") from error
        with archive:
            _limit(path, archive)
            text = _header(path, archive)
            # Members are stored as they are, so together they can claim no more memory than the file has bytes.
            members = archive.infolist()
            unpacked = not any(m.compress_type for m in members) and sum(m.file_size for m in members) < size
            if archive.comment != _seal(archive) or not unpacked:
                raise InputError(f"{path}: has been altered or repacked since it was saved. Use the original.")
            try:
                header = json.loads(text)
                return prepare(header), decode(json.loads(_json_bytes(archive, "content.json")))
            except zipfile.BadZipFile as error:
                raise InputError(f"{path}: is damaged or has been altered: {error}.") from error


def _json_bytes(archive: zipfile.ZipFile, name: str) -> bytes:
    """Read with a length, as zipfile otherwise inflates all that there is, whatever size the member claims."""
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("it has been repacked")
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size)


def _header(path: Path, archive: zipfile.ZipFile) -> bytes:
    """The version is looked for before any JSON is parsed, and before the seal, which a newer format may change."""
    if "header.json" not in archive.namelist():
        raise InputError(f"{path}: is not a modelgraph model.")
    text = _json_bytes(archive, "header.json")
    if (found := re.search(rb'"format_version":\s*(\d{1,9})', text)) and int(found[1]) > FORMAT_VERSION:
        raise InputError(f"{path}: has format version {int(found[1])}, from a newer modelgraph. Upgrade to open it.")
    if found and int(found[1]) < OLDEST_VERSION:
        raise InputError(f"{path}: has format version {int(found[1])}, which no release wrote. Train the model again.")
    return text


def checksums(archive: zipfile.ZipFile) -> list[tuple[str, int, int]]:
    return [(member.filename, member.file_size, member.CRC) for member in archive.infolist()]


def _seal(archive: zipfile.ZipFile) -> bytes:
    """Of every member's checksum. A zip tool renews those when it changes a member, but not this."""
    return hashlib.sha256(json.dumps(checksums(archive)).encode()).hexdigest().encode()


def _limit(path: Path, archive: zipfile.ZipFile) -> None:
    members = archive.infolist()
    if sum(member.file_size for member in members) > MAX_BYTES:
        raise InputError(f"{path}: is too large: a model may have at most {MAX_BYTES:,} bytes.")
    if sum(member.file_size for member in members if member.filename.endswith(".json")) > MAX_JSON_BYTES:
        raise InputError(f"{path}: is too large: a model may have at most {MAX_JSON_BYTES:,} bytes of JSON.")


def require_writable(path: Path) -> None:
    """Refuses, before the work is done, a place that cannot take a model, or that holds a file of another kind."""
    try:
        if path.exists() and not (path.is_file() and _is_replaceable(path)):
            raise InputError(f"{path}: exists and is not a model, so it is not replaced. Name another file.")
        tempfile.TemporaryFile(dir=next(folder for folder in path.absolute().parents if folder.exists())).close()
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}.") from error


def _is_replaceable(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(64)
    return not start or b"header.json" in start or path.suffix in (".mgmodel", ".mgcases")
