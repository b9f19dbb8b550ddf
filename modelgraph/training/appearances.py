"""One source's appearance models, from the cache where it has them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from modelgraph.appearance.mirror import Mirrored
from modelgraph.appearance.protocol import Examples, Scene
from modelgraph.io.cache import Cache, digest
from modelgraph.parallel.threads import thread_map
from modelgraph.spec.plugins import appearances


class Appearances:
    """Each fold's model is cached by itself, as a rehearsal may need only one."""

    def __init__(
        self,
        examples: Mapping[str, Examples],
        twins: Mapping[str, str],
        scene: Callable[[bool], Scene],
        cache: Cache,
        content: str,
    ) -> None:
        """`twins` are the nodes that mirror others. `scene` has mirrored views if asked, and `content` is its key."""
        self.examples, self.twins, self.scene, self.cache = examples, twins, scene, cache
        self._keys = {
            name: digest(content, replace(one, name=""))
            for name, one in examples.items()
            if appearances[one.settings.model].cached
        }
        self._models: dict[tuple[str, int | None], Any] = {}

    def without(self, fold: int | None) -> dict[str, Any]:
        """By node, the models that have seen every fold but this one."""
        for name, key in self._keys.items():
            if (name, fold) not in self._models and (model := self.cache.get(digest(key, fold))) is not None:
                self._models[name, fold] = model
        groups: dict[tuple[str, bool], list[Examples]] = {}
        for name, one in self.examples.items():
            if (name, fold) not in self._models:
                groups.setdefault((one.settings.model, name in self.twins), []).append(one)
        for (model, mirrored), group in sorted(groups.items()):
            self._train(model, mirrored, group)
        models = {name: self._models[name, fold] for name in self.examples}
        return models | {twin: Mirrored(models[name]) for name, twin in self.twins.items() if name in models}

    def _train(self, model: str, mirrored: bool, group: list[Examples]) -> None:
        """Together, so that they share work on the pixels."""
        trained = {
            (one.name, fold): part
            for one, learned in zip(group, appearances.trainer(model)(self.scene(mirrored), group), strict=True)
            for fold, part in [(None, learned.model), *enumerate(learned.held_out)]
        }
        self._models |= trained
        kept = [(digest(self._keys[name], fold), part) for (name, fold), part in trained.items() if name in self._keys]
        thread_map(lambda entry: self.cache.put(*entry), kept)
