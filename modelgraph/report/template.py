"""The viewer's page, with its script and style inside it. The report and the live pages fill it in."""

from base64 import b64encode
from collections.abc import Iterator
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined

from modelgraph.report import style
from modelgraph.report.embedding import data_url, without_folders

_SHARED = ("common", "drawing", "edits", "picture", "gestures", "viewer", "solids", "case", "findings", "list", "keys")
_OWN = {"report.html": ("modes", "offline"), "live.html": ("live", "labelling", "design")}
_STATUSES = {"all": "All", "review": "Review", "failed": "Failed", "ok": "OK"}
_FILTERS = {
    "report": _STATUSES | {"pinned": "Pinned"},
    "evaluation": _STATUSES,
    "label": {"all": "All", "todo": "To do", "labelled": "Labelled", "failed": "Unreadable"},
    "review": {
        "all": "All",
        "review": "Review",
        "unchecked": "To check",
        "accepted": "Accepted",
        "rejected": "Rejected",
    },
}


def rendered(template: str, mode: str, **values: Any) -> Iterator[str]:
    """In pieces. Every page needs a `title`, a `note`, the `graphs` and the cases' `entries`."""
    script = '"use strict";\n' + "\n".join(_asset(f"{name}.js") for name in (*_SHARED, *_OWN[template], "main"))
    environment = Environment(
        loader=FunctionLoader(_asset), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"without_folders": without_folders, "data_url": lambda data, kind: data_url(kind, data)}
    return environment.get_template(template).generate(
        mode=mode,
        filters=_FILTERS[mode],
        disclaimer=style.DISCLAIMER,
        css=_asset("page.css"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        **values,
    )


def _asset(name: str) -> str:
    return files("modelgraph.report.assets").joinpath(name).read_text("utf-8")
