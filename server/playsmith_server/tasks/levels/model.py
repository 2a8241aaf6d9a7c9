"""What generation and evaluation need from an architecture."""

from typing import Protocol

import numpy as np

from playsmith.arrays import Array
from playsmith_server.tasks.levels.constraints import Rules
from playsmith_server.tasks.levels.corpus import Corpus
from playsmith_server.tasks.levels.draft import Draft


class LevelModel(Protocol):
    corpus: Corpus
    # The only (height, width) that the model handles, if there is one.
    fixed_shape: tuple[int, int] | None
    # How many attempts may violate the constraints before a request fails.
    max_failure_count: int

    def fill_draft(
        self, draft: Draft, rules: Rules, temperature: float, random: np.random.Generator
    ) -> Array:
        """Return the draft's tiles with every free cell set. A `temperature` of 0 selects the likeliest.

        The result is one attempt to satisfy `rules`; the caller checks it.
        """
