"""Surfaces in VTK's legacy format, as text or binary, up to version 5.1.

Of the libraries only VTK itself reads POLYDATA, the form that shape tools write, and it is larger than all our
other dependencies together.
"""

import re

import numpy as np

from modelgraph.arrays import Array

_TYPES = {"float": ">f4", "double": ">f8", "int": ">i4", "vtktypeint32": ">i4", "vtktypeint64": ">i8"}
_SECTION = re.compile(
    rb"(?mi)^[ \t]*(POINTS|VERTICES|LINES|POLYGONS|TRIANGLE_STRIPS|CELLS|CELL_TYPES|POINT_DATA|CELL_DATA)"
    rb"[ \t]+(\d+)[ \t]*(\w*)[ \t\r]*\n"
)
_ARRAY = re.compile(rb"(?i)\s*(?:OFFSETS|CONNECTIVITY)[ \t]+(\w+)[ \t\r]*\n")
_STRIP, _POLYGONS = 6, (5, 7, 9)  # cell types


class _Cursor:
    def __init__(self, data: bytes, at: int, binary: bool) -> None:
        self.data, self.at, self.binary = data, at, binary

    def numbers(self, count: int, kind: bytes = b"int") -> Array:
        if (name := kind.decode().lower()) not in _TYPES:
            raise ValueError(f'it has numbers of type "{name}"')
        dtype = np.dtype(_TYPES[name])
        if self.binary:
            values = np.frombuffer(self.data, dtype, min(count, (len(self.data) - self.at) // dtype.itemsize), self.at)
            self.at += values.nbytes
        else:
            words = self.data[self.at :].split(None, min(count, len(self.data)))
            self.at = len(self.data) - (len(words.pop()) if len(words) > count else 0)
            values = np.array(words).astype(float if dtype.kind == "f" else int)
        if len(values) < count:
            raise ValueError("it is shorter than its header says")
        return values

    def cells(self, count: int, size: int) -> list[Array]:
        if mark := _ARRAY.match(self.data, self.at):
            self.at = mark.end()
            offsets = self.numbers(count, mark[1])
            if not (mark := _ARRAY.match(self.data, self.at)):
                raise ValueError("its cells have no CONNECTIVITY")
            self.at = mark.end()
            return np.split(self.numbers(size, mark[1]), offsets[1:-1])
        values, cells, at = self.numbers(size), [], 0
        while at < size:
            cells.append(values[at + 1 : at + 1 + max(int(values[at]), 0)])
            at += len(cells[-1]) + 1
        return cells


def read_vtk(data: bytes) -> tuple[Array, list]:
    """Points and polygons. Raises ValueError with the cause."""
    header = re.match(rb"(?i).{0,3}# vtk .*\n.*\n\s*(ASCII|BINARY)\s+DATASET\s+(POLYDATA|UNSTRUCTURED_GRID)", data)
    if not header:
        raise ValueError("it is not a legacy file of POLYDATA or an UNSTRUCTURED_GRID")
    cursor = _Cursor(data, header.end(), header[1].upper() == b"BINARY")
    points: Array = np.zeros(0)
    cells: dict[bytes, list[Array]] = {}
    while (section := _SECTION.search(data, cursor.at)) and not section[1].upper().endswith(b"_DATA"):
        cursor.at, name, count = section.end(), section[1].upper(), int(section[2])
        if name == b"POINTS":
            points = cursor.numbers(3 * count, section[3]).reshape(-1, 3)
        elif name == b"CELL_TYPES":
            typed = list(zip(cursor.numbers(count), cells.get(b"CELLS", []), strict=True))
            cells[b"POLYGONS"] = [cell for kind, cell in typed if kind in _POLYGONS]
            cells[b"TRIANGLE_STRIPS"] = [cell for kind, cell in typed if kind == _STRIP]
        else:
            cells[name] = cursor.cells(count, int(section[3]))
    strips = cells.get(b"TRIANGLE_STRIPS", [])
    unrolled = [strip[i : i + 3][:: -1 if i % 2 else 1] for strip in strips for i in range(len(strip) - 2)]
    return points, cells.get(b"POLYGONS", []) + unrolled


def vtk_bytes(points: Array, faces: Array, title: str) -> bytes:
    cells = np.insert(faces, 0, 3, axis=1)
    header = f"# vtk DataFile Version 4.2\n{title}\nBINARY\nDATASET POLYDATA\nPOINTS {len(points)} double\n"
    polygons = f"POLYGONS {len(cells)} {cells.size}\n".encode() + cells.astype(">i4").tobytes() + b"\n"
    return header.encode() + points.astype(">f8").tobytes() + b"\n" + (polygons if len(faces) else b"")
