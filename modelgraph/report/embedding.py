"""Values as the page holds them."""

import re
from base64 import b64encode
from hashlib import sha256
from typing import Any

import numpy as np

from modelgraph.arrays import Array

MISSING = 2**16 - 1
# An absolute path up to its last separator: POSIX, a home folder, a drive or a network share.
_FOLDERS = re.compile(r"""(?<![^\s"'(\[=,])(?:~|[A-Za-z]:)?[\\/]+(?!\s)(?:[^\\/\n:"]+[\\/]+)+""")


def without_folders(text: str) -> str:
    """A page is passed on, and folders' names tell of people and machines."""
    return _FOLDERS.sub("", text)


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"


def number(value: float) -> float | None:
    return float(f"{value:.6g}") if np.isfinite(value) else None


def listed(rows: Array) -> list[Any]:
    """A table of numbers to three decimals, with None for what is not finite."""
    rows = np.asarray(rows, float).round(3)
    return np.where(np.isfinite(rows), rows, np.array(None)).tolist()


def digest(*values: Any) -> str:
    """Tells things apart without disclosing them."""
    return sha256(ascii(values).encode()).hexdigest()[:16]


def packed(rows: Array) -> dict[str, Any]:
    """A table of numbers at 16 bits each, spread over each column's range. `unpack` in `common.js` reads it."""
    rows = np.asarray(rows, float)
    finite = np.isfinite(rows)
    low = np.where(finite.any(0), rows.min(0, where=finite, initial=np.inf), 0)
    step = np.maximum(rows.max(0, where=finite, initial=-np.inf) - low, 1e-9) / (MISSING - 1)
    codes = np.where(finite, np.rint((rows - low) / step), MISSING).astype("<u2")
    return {"low": low.tolist(), "step": step.tolist(), "codes": b64encode(codes.tobytes()).decode()}
