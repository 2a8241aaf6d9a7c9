"""The seed of a request that may omit it."""

import secrets
from typing import Any

# People retype the seed of a result that they like.
_RANDOM_SEED_COUNT = 1_000_000


def choose_seed(message: Any) -> int:
    """Return the message's optional `seed` field, or else a random seed."""
    return message.seed if message.HasField("seed") else secrets.randbelow(_RANDOM_SEED_COUNT)
