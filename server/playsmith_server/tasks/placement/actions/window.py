"""What an agent remembers between two decisions."""

import array

from playsmith_server.tasks.placement.actions.config import ASSET_HISTORY_LENGTH, NO_ACTION, Architecture


class Window:
    """Arrays of float32 from the standard library, whose shifts cost a fraction of numpy's."""

    __slots__ = ("_asset_history", "_embedding_bytes", "_embeddings", "_previous_actions")

    def __init__(self, architecture: Architecture) -> None:
        self._embedding_bytes = 4 * architecture.embedding_size
        self._previous_actions = array.array("f", [NO_ACTION] * architecture.window_length)
        self._asset_history = array.array("f", [NO_ACTION] * ASSET_HISTORY_LENGTH)
        self._embeddings = bytes(architecture.window_length * self._embedding_bytes)

    def remove_oldest_frame(self, action: int) -> None:
        """Record the `action` that followed the newest frame. `append_embedding` then adds the next frame."""
        self._embeddings = self._embeddings[self._embedding_bytes :]
        del self._previous_actions[0]
        self._previous_actions.append(action)
        if action != NO_ACTION:
            del self._asset_history[-1]
            self._asset_history.insert(0, action)

    def append_embedding(self, embedding: bytes) -> None:
        self._embeddings += embedding

    def repeat_newest_frame(self, action: int) -> None:
        self.remove_oldest_frame(action)
        self.append_embedding(self._embeddings[-self._embedding_bytes :])

    def serialize(self) -> bytes:
        """Return the previous actions, the asset history and the embeddings as one row of float32."""
        return b"".join((self._previous_actions, self._asset_history, self._embeddings))
