"""YAML 1.2 text to plain values, remembering where each one stands."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from modelgraph.errors import InputError, refuse

MAX_BYTES = 2_000_000
MAX_VALUES = 200_000  # after aliases are expanded
MAX_DEPTH = 32

Key = tuple[str | int, ...]
TOO_DEEP = f"values may be nested at most {MAX_DEPTH} deep."
TOO_MANY = f"a graph may hold at most {MAX_VALUES:,} values, with aliases and defaults written out."
QUOTE_IT = "Put a pattern or an expression in quotes, as YAML splits it at { } [ ] , and :"


class Integer(int):
    """A number that remembers its spelling, in case it is meant as a name such as 001."""

    text: str


class Real(float):
    text: str


@dataclass
class Places:
    """`file:line:column` of each value, by its key."""

    file: str
    marks: dict[Key, str] = field(default_factory=dict)

    def fault(self, key: Key, message: str) -> str:
        known = (key[:length] for length in range(len(key), 0, -1))
        place = next((self.marks[part] for part in known if part in self.marks), self.marks.get((), self.file))
        return ": ".join(filter(None, [place, ".".join(part for part in key if isinstance(part, str)), message]))

    def inherit(self, key: Key, origin: Key, value: Any) -> None:
        """Let `value`, copied to `key`, point to where it was written."""
        if origin in self.marks:
            self.marks.setdefault(key, self.marks[origin])
        if isinstance(value, dict | list):
            for part, inner in value.items() if isinstance(value, dict) else enumerate(value):
                self.inherit((*key, part), (*origin, part), inner)


def read_document(path: Path) -> tuple[Any, Places]:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from error
    if len(text) > MAX_BYTES:
        raise InputError(f"{path}: a graph file may have at most {MAX_BYTES:,} bytes.")
    return parse_document(text, str(path))


def parse_document(text: str | bytes, file: str) -> tuple[Any, Places]:
    try:
        builder = _Builder(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)), Places(file))
        return builder.document(), builder.places
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        assert mark is not None
        written = text if isinstance(text, bytes) else text.encode()
        lines = written.splitlines()[mark.line : mark.line + 1]
        tabbed = any(b"\t" in line[: mark.column + 1] for line in lines)
        advice = "Indent with spaces, not tabs." if tabbed else f"Check the indentation and brackets. {QUOTE_IT}"
        if "\N{NO-BREAK SPACE}".encode() in written:
            advice = "The file has no-break spaces, as text copied from a page may. Replace them with plain ones."
        raise InputError(f"{file}:{mark.line + 1}:{mark.column + 1}: {error.problem}. {advice}") from error
    except (yaml.YAMLError, UnicodeError) as error:
        raise InputError(f"{file}: is not UTF-8 text. Save it as UTF-8.") from error


def _inner(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _height(value: Any) -> int:
    return max((1 + _height(inner) for inner in _inner(value)), default=0)


def count_values(value: Any) -> int:
    return 1 + sum(map(count_values, _inner(value)))


def _scalar(text: str) -> Any:
    if text in ("", "~", "null", "Null", "NULL"):
        return None
    if text in ("true", "True", "TRUE", "false", "False", "FALSE"):
        return text.lower() == "true"
    number: Integer | Real
    if re.fullmatch(r"[-+]?[0-9]{1,30}", text):
        number = Integer(text)
    elif re.fullmatch(r"0x[0-9a-fA-F]{1,16}|0o[0-7]{1,22}", text):
        number = Integer(text, 0)
    elif re.fullmatch(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?", text):
        number = Real(text)
    else:
        return text
    number.text = text
    return number


class _Builder:
    """Builds from the parser's events, as PyYAML's own loader is YAML 1.1 and has no limits."""

    def __init__(self, events: Iterator[Any], places: Places) -> None:
        self.events, self.places = events, places
        self.anchors: dict[str, tuple[Any, Key, int]] = {}
        self.count = 0
        self.faults: list[str] = []

    def document(self) -> Any:
        value = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                later = self.value(event, ())
                if value is not None and later is not None:
                    raise InputError(f"{self.mark(event)}: a graph file holds one document; remove the ---.")
                value = value if later is None else later
        refuse(self.faults)
        return value

    def mark(self, event: Any) -> str:
        return f"{self.places.file}:{event.start_mark.line + 1}:{event.start_mark.column + 1}"

    def value(self, event: Any, key: Key) -> Any:
        self.places.marks.setdefault(key, self.mark(event))
        before = self.count
        self.grow(1, event, len(key))
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise InputError(self.places.fault(key, f"no anchor &{event.anchor} ends before this. {QUOTE_IT}"))
            value, origin, size = self.anchors[event.anchor]
            self.grow(size, event, len(key) + _height(value))
            self.places.inherit(key, origin, value)
            return value
        if event.tag not in (None, "!", "tag:yaml.org,2002:str"):
            raise InputError(self.places.fault(key, f"tags such as {event.tag} are not allowed."))
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style or event.tag else _scalar(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, (*key, index)) for index, item in enumerate(self.inside())]
        else:
            value = self.mapping(key)
        if event.anchor:
            self.anchors[event.anchor] = value, key, self.count - before
        return value

    def grow(self, size: int, event: Any, depth: int) -> None:
        self.count += size
        if depth > MAX_DEPTH:
            raise InputError(f"{self.mark(event)}: {TOO_DEEP}")
        if self.count > MAX_VALUES:
            raise InputError(f"{self.mark(event)}: {TOO_MANY}")

    def inside(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def mapping(self, key: Key) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for event in self.inside():
            if not isinstance(event, yaml.ScalarEvent):
                raise InputError(f"{self.mark(event)}: a key must be a name. {QUOTE_IT}")
            name, inner = event.value, (*key, event.value)
            if name in mapping:
                first = self.places.marks[inner].removeprefix(self.places.file + ":").split(":")[0]
                self.faults.append(f'{self.mark(event)}: "{name}" is repeated from line {first}. Remove one.')
            self.places.marks[inner] = self.mark(event)
            mapping[name] = self.value(start := next(self.events), inner)
            if mapping[name] is None and start.start_mark.index == start.end_mark.index and name.count(")"):
                self.faults.append(f'{self.mark(event)}: "{name}" was cut from the value before it. {QUOTE_IT}')
        merged = mapping.pop("<<", None) or []
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                raise InputError(self.places.fault((*key, "<<"), "only mappings can be merged."))
            mapping = base | mapping
        return mapping
