"""Which model made a folder's results: told by its file and settings, never by how this release would save it."""

import hashlib
import json
import zipfile
from pathlib import Path
from typing import Any

from modelgraph.errors import InputError
from modelgraph.io.archive import checksums
from modelgraph.model import Model

_SET = " --set "


class Identity:
    def __init__(self, saved: Model, model_file: Path, settings: list[str]) -> None:
        self.saved, self.settings = saved, settings
        self.model = self.saved.with_settings(settings)
        with zipfile.ZipFile(model_file) as archive:  # it lists a checksum of each array, so it is not read twice
            self.members, self.header = checksums(archive), archive.read("header.json")
        self.text = json.dumps([_digest(self.members), settings])
        description = _SET.join([f"{self.model.graph.name} in {model_file.name}", *settings])
        self.description = description.encode("unicode_escape").decode()

    def matches(self, text: str) -> bool:
        """Settings that are spelt or ordered differently match if they give the same graph."""
        if not text.startswith("["):
            return text == self._of_first_release()
        digest, settings = json.loads(text)
        if digest != _digest(self.members) or settings == self.settings:
            return digest == _digest(self.members)
        try:
            theirs = self.saved.with_settings(settings).graph
        except InputError:
            return False
        return json.dumps(theirs.as_mapping()) == json.dumps(self.model.graph.as_mapping())

    def _of_first_release(self) -> str:
        """That took a digest of the file's graph with the settings applied."""
        graph, changed = json.loads(self.header)["graph"], self.model.graph.as_mapping()
        graph.pop("extends", None)
        for setting in self.settings:
            keys = setting.partition("=")[0].strip().split(".")
            into, source = graph, changed
            *above, last = keys[: 3 if keys[0] == "nodes" else 1]
            for key in above:
                into, source = into.get(key, {}), source.get(key, {})
            into.pop(last, None)
            into.update({last: source[last]} if last in source else {})
        return _digest([1, self.members, graph])


def settings_in(description: str) -> list[str]:
    return description.encode().decode("unicode_escape").split(_SET)[1:]


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
