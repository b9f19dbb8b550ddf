"""The time to read the landmarks of 10,000 cases, beside that of libraries on the same files.

    python benchmarks/reading_labels.py

Every reader gives an array for each case. Times are CPU seconds, the best of three.
"""

import csv
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from modelgraph.io.landmarks import read_landmark_table, read_landmarks, write_pts

CASES, LANDMARKS = 10_000, 37


def csv_rows(path: Path) -> list[list[str]]:
    with path.open(newline="") as file:
        return list(csv.reader(file))[1:]


def csv_long(path: Path) -> dict[str, np.ndarray]:
    cases: dict[str, list[list[str]]] = {}
    for row in csv_rows(path):
        cases.setdefault(row[0], []).append(row[2:])
    return {case: np.array(rows, float) for case, rows in cases.items()}


def pandas_long(path: Path) -> dict[str, np.ndarray]:
    table = pd.read_csv(path, dtype={"case": str})
    points = table[["x", "y"]].to_numpy()
    return {case: points[rows] for case, rows in table.groupby("case").indices.items()}


def pandas_wide(path: Path) -> dict[str, np.ndarray]:
    table = pd.read_csv(path, index_col=0)
    return dict(zip(table.index, table.to_numpy().reshape(len(table), -1, 2), strict=True))


def seconds(read: Callable[[], Any]) -> float:
    times = []
    for _ in range(3):
        started = time.process_time()
        assert len(read()) == CASES
        times.append(time.process_time() - started)
    return min(times)


def main(folder: Path) -> None:
    shapes = np.random.default_rng(0).uniform(0, 2000, (CASES, LANDMARKS, 2)).round(2)
    cases = {f"c{place:05}": points for place, points in enumerate(shapes)}
    long, wide = folder / "long.csv", folder / "wide.csv"
    rows = (f"{case},{place},{x},{y}\n" for case, points in cases.items() for place, (x, y) in enumerate(points))
    long.write_text("case,landmark,x,y\n" + "".join(rows))
    rows = (f"{case},{','.join(map(str, points.ravel()))}\n" for case, points in cases.items())
    wide.write_text("case" + "".join(f",x{place},y{place}" for place in range(LANDMARKS)) + "\n" + "".join(rows))
    tables, lists = ([folder / f"{case}.{suffix}" for case in cases] for suffix in ("csv", "pts"))
    for table, listed, points in zip(tables, lists, shapes, strict=True):
        np.savetxt(table, points, "%.2f", ",", header="x,y", comments="")
        write_pts(listed, points)
    trials: dict[str, dict[str, Callable[[], Any]]] = {
        "one long table": {
            "modelgraph": lambda: read_landmark_table(long),
            "csv and NumPy": lambda: csv_long(long),
            "pandas": lambda: pandas_long(long),
        },
        "one wide table": {
            "modelgraph": lambda: read_landmark_table(wide),
            "csv and NumPy": lambda: {row[0]: np.array(row[1:], float).reshape(-1, 2) for row in csv_rows(wide)},
            "pandas": lambda: pandas_wide(wide),
        },
        "CSV files": {
            "modelgraph": lambda: [read_landmarks(path) for path in tables],
            "csv and NumPy": lambda: [np.array(csv_rows(path), float) for path in tables],
            "numpy.loadtxt": lambda: [np.loadtxt(path, delimiter=",", skiprows=1) for path in tables],
            "pandas": lambda: [pd.read_csv(path).to_numpy() for path in tables],
        },
        "PTS files": {
            "modelgraph": lambda: [read_landmarks(path) for path in lists],
            "numpy.loadtxt": lambda: [np.loadtxt(path, skiprows=3, comments="}") for path in lists],
        },
    }
    for title, readers in trials.items():
        ours, *others = map(seconds, readers.values())
        beside = (
            f"{name} {own:.3f} s (×{ours / own:.2f})" for name, own in zip(list(readers)[1:], others, strict=True)
        )
        print(f"{title}: {ours:.3f} s; {', '.join(beside)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
