"""The default architecture, for serving."""

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.levels.autoregressive.inpainter import Inpainter
from playsmith_server.tasks.levels.autoregressive.repair import repair_level
from playsmith_server.tasks.levels.autoregressive.sampler import Level, Sampler
from playsmith_server.tasks.levels.constraints import Rules
from playsmith_server.tasks.levels.corpus import Corpus
from playsmith_server.tasks.levels.draft import Draft


def select_weights(weights: dict[str, Array], network_name: str) -> dict[str, Array]:
    prefix = f"{network_name}."
    return {name.removeprefix(prefix): array for name, array in weights.items() if name.startswith(prefix)}


class AutoregressiveModel:
    fixed_shape: tuple[int, int] | None = None
    max_failure_count = 10

    def __init__(self, corpus: Corpus, weights: dict[str, Array]) -> None:
        self.corpus = corpus
        self._sampler = Sampler(corpus, select_weights(weights, "sampler"))
        self._inpainter = Inpainter(corpus, select_weights(weights, "inpainter"))

    def fill_draft(
        self, draft: Draft, rules: Rules, temperature: float, random: np.random.Generator
    ) -> Array:
        level = Level(self._sampler, draft, random)
        preferences = (
            None if temperature else self._inpainter.predict_tiles(draft.substitute_tiles(draft.tiles))
        )
        rows, columns = np.nonzero(level.is_free)
        box = slice(rows.min(), rows.max() + 1), slice(columns.min(), columns.max() + 1)
        if not level.sample_box(box, temperature, preferences=preferences):
            level.sample_box(box, temperature, preferences=preferences, is_strict=False)
        if rules.counts or rules.reachability:
            repair_level(level, rules)
        return level.tiles
