"""The bridge to Minecraft through Malmo: collects training pairs, and erases live frames."""

from playsmith_malmo.collector import CollectionReport, collect_pairs
from playsmith_malmo.game import GameError, GameSettings
from playsmith_malmo.watcher import iterate_erased_frames

__all__ = ["CollectionReport", "GameError", "GameSettings", "collect_pairs", "iterate_erased_frames"]
