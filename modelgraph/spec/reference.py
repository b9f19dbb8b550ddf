"""The tables of keys in the language's manual, from the models. Run it on the page to bring them up to date."""

import re
import sys
from pathlib import Path

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from modelgraph.spec import definitions, graph, nodes, plugins

_TABLE = re.compile(r"(<!-- keys of (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default_factory or field.default in (None, "", (), {}):
        return ""
    return f"`{str(field.default).lower()}`"


def _table(model: type[BaseModel]) -> str:
    """A scheme or an appearance lists only what it adds to its base, or changes."""
    base = model.__mro__[1]
    shared = base.model_fields if issubclass(base, BaseModel) else {}
    rows = ["| key | default | meaning |", "| --- | --- | --- |"]
    for key, field in model.model_fields.items():
        if key != "kind" and (key not in shared or shared[key].description != field.description):
            rows.append(f"| `{key}` | {_default(field)} | {' '.join((field.description or '').split())} |")
    return "\n".join(rows) + "\n"


def with_reference(page: str) -> str:
    """Fill in what stands between each `<!-- keys of Model -->` and the next `<!-- end -->`."""
    models = vars(definitions) | vars(graph) | vars(nodes) | vars(plugins)
    return _TABLE.sub(lambda match: match[1] + _table(models[match[2]]) + match[3], page)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_reference(path.read_text("utf-8")), "utf-8")
