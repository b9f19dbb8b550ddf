"""Pieces of the YAML that `init` and `label` write for people to read."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count

import yaml

SPACING_HINT = "# spacing: 0.2  # mm per pixel. The images do not say, so lengths are in px until you do."


def quoted(text: str) -> str:
    plain = re.fullmatch(r"[A-Za-z_]\w*", text) and yaml.safe_load(text) == text
    return text if plain else json.dumps(text, ensure_ascii=not text.isprintable())


def listed(names: Iterable[str]) -> str:
    return f"[{', '.join(map(quoted, names))}]"


def unused(name: str, taken: Sequence[str]) -> str:
    return next(one for one in chain([name], (f"{name}_{n}" for n in count(2))) if one not in taken)


def wiring(structures: Sequence[str]) -> Iterator[str]:
    """The lines under `nodes` that join these generic nodes."""
    if len(structures) > 1:
        layout, whole = unused("layout", structures), unused("whole", structures)
        yield "  # How they sit together. For a long articulated chain, try scheme: pairs."
        yield f"  {layout}: {{kind: connecting, connects: {listed(structures)}}}"
        yield "  # What is fitted together."
        yield f"  {whole}: {{kind: supervising, children: {listed([*structures, layout])}}}"
