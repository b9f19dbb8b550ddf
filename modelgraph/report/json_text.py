"""Figures as strict JSON."""

import json
import math
from collections.abc import Mapping
from typing import Any


def json_text(summary: Mapping[str, object]) -> str:
    """With null for what is undefined, since JSON has no NaN."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: plain(inner) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(plain(summary), indent=2)
