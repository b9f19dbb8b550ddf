"""PLY, as text or binary. trimesh cannot read a binary file whose faces are triangles and quadrilaterals both."""

import re
from typing import Any, NamedTuple

import numpy as np

from modelgraph.arrays import Array

_TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
    "double": "f8",
}
_SHORT = "it is shorter than its header says"


class _Property(NamedTuple):
    name: str
    type: np.dtype
    count_type: np.dtype | None
    """Of a list's length."""


def read_ply(data: bytes) -> tuple[Array, Any]:
    """Vertices and polygons. Raises ValueError with the cause."""
    if not (found := re.match(rb"(?s).{0,3}ply\s(.*?[\r\n])end_header[ \t]*(\r\n?|\n)", data)):
        raise ValueError("it has no whole header")
    header, body = found[1].decode("latin-1").replace("\r", "\n"), data[found.end() :]
    as_text, order = "format ascii" in header, ">" if "format binary_big" in header else "<"
    if as_text:  # read as a binary file in which every number is a double
        body = np.array(body.split(), float).tobytes()

    def dtype(name: str) -> np.dtype:
        return np.dtype(float if as_text else order + np.dtype(_TYPES.get(name, name)).str[1:])

    elements, at = {}, 0
    for name, count, lines in re.findall(r"(?ms)^element\s+(\S+)\s+(\d+)(.*?)(?=^element|\Z)", header):
        listed = re.findall(r"(?m)^property\s+(?:list\s+(\w+)\s+)?(\w+)\s+(\S+)", lines)
        properties = [_Property(own, dtype(kind), dtype(length) if length else None) for length, kind, own in listed]
        if int(count) and properties:
            elements[name], at = _rows(body, at, int(count), properties)
    vertices, faces = elements.get("vertex", dict.fromkeys("xyz", ())), elements.get("face", {})
    return np.transpose([vertices[axis] for axis in "xyz"]), faces.get("vertex_indices", faces.get("vertex_index", ()))


def _rows(body: bytes, at: int, count: int, properties: list[_Property]) -> tuple[dict[str, Any], int]:
    """An element's values by property, and where it ends. Rows are read at once if their lists are alike."""
    layout = _layout(body, at, properties)
    if at + count * layout.itemsize <= len(body):
        rows = np.frombuffer(body, layout, count, at)
        if all(np.ptp(rows[f"{one.name} count"]) == 0 for one in properties if one.count_type is not None):
            return {one.name: rows[one.name] for one in properties}, at + rows.nbytes
    singles = []
    for _ in range(count):
        if at + (layout := _layout(body, at, properties)).itemsize > len(body):
            raise ValueError(_SHORT)
        singles.append(np.frombuffer(body, layout, 1, at)[0])
        at += layout.itemsize
    return {one.name: [row[one.name] for row in singles] for one in properties}, at


def _layout(body: bytes, at: int, properties: list[_Property]) -> np.dtype:
    """Of the row that starts at `at`."""
    fields: list[tuple] = []
    for name, kind, count_type in properties:
        if count_type is None:
            fields.append((name, kind))
            at += kind.itemsize
            continue
        if at + count_type.itemsize > len(body):
            raise ValueError(_SHORT)
        length = int(np.frombuffer(body, count_type, 1, at)[0])
        fields += [(f"{name} count", count_type), (name, kind, (length,))]
        at += count_type.itemsize + length * kind.itemsize
    return np.dtype(fields)
