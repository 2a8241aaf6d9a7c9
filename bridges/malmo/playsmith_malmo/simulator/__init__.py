"""A scripted stand-in for Minecraft that speaks Malmo's wire protocol, for examples and tests."""

from playsmith_malmo.simulator.server import run_simulator
from playsmith_malmo.simulator.world import World

__all__ = ["World", "run_simulator"]
