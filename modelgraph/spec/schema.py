"""The graph language as a JSON Schema, for editors."""

import json
from typing import Any

from pydantic.json_schema import models_json_schema

from modelgraph.spec.graph import Graph
from modelgraph.spec.nodes import Generic, Supervising
from modelgraph.spec.plugins import APPEARANCES, SCHEMES


def _either(*names: str) -> list[dict[str, Any]]:
    return [{"$ref": f"#/$defs/{name}"} for name in names]


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    notes = {key: schema.pop(key) for key in ("description", "default") if key in schema}
    schema.pop("title", None)
    options = schema.get("anyOf", [schema])
    return notes | {"anyOf": [*(option for option in options if option != {"type": "null"}), {"type": "null"}]}


def graph_schema() -> dict[str, Any]:
    """Describes files as written: a variant may leave out any key, or delete it with null."""
    appearances = [plugin.settings for plugin in APPEARANCES.values()]
    schemes = [plugin.settings for plugin in SCHEMES.values()]
    models: list[Any] = [Graph, Generic, Supervising, *appearances, *schemes]
    parts = models_json_schema([(model, "validation") for model in models])[1]["$defs"]
    del parts["Settings"], parts["Appearance"]
    kinds = {"generic": ["Generic"], "connecting": [s.__name__ for s in schemes], "supervising": ["Supervising"]}
    parts["Generic"]["properties"]["appearance"]["anyOf"] = [
        {"enum": list(APPEARANCES)},
        *_either(*(model.__name__ for model in appearances)),
    ]
    top = parts["Graph"]["properties"]
    top["nodes"]["additionalProperties"] = {"anyOf": _either(*(name for names in kinds.values() for name in names))}
    top["defaults"]["properties"] = {kind: {"anyOf": _either(*names)} for kind, names in kinds.items()}
    for part in parts.values():
        part.pop("required", None)
        for key, schema in part["properties"].items():
            if key == "optimizer":
                methods = parts["Optimizer"]["properties"]["method"]["anyOf"][0]
                schema["anyOf"] = [methods, {"$ref": schema.pop("$ref")}]
            if isinstance(schema.get("additionalProperties"), dict):
                schema["additionalProperties"] = _or_null(schema["additionalProperties"])
            part["properties"][key] = _or_null(schema)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **parts.pop("Graph"), "$defs": parts}


def schema_text() -> str:
    return json.dumps(graph_schema(), indent=2, ensure_ascii=False) + "\n"
