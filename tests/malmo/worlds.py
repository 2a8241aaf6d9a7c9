"""Simulated worlds that misbehave as Minecraft does."""

import dataclasses

import PIL.Image

from playsmith_malmo.simulator import World
from playsmith_malmo.simulator.world import GROUND_LEVEL


class LaggingWorld(World):
    """After each command the observation is current at once, but the picture stays stale for a while."""

    lag_tick_count = 25
    _stale_image, _fresh_tick = None, 0

    def advance_tick(self, commands):
        if commands:
            self._stale_image, self._fresh_tick = self.render_image(), self.tick + self.lag_tick_count
        super().advance_tick(commands)

    def render_image(self):
        return self._stale_image if self.tick < self._fresh_tick else super().render_image()


class NudgedWorld(World):
    """After a teleport it draws only sky, until the view turns without one."""

    _is_blank = False

    def advance_tick(self, commands):
        if any(command.startswith("setYaw") for command in commands):
            self._is_blank = commands[0].startswith("tp")
        super().advance_tick(commands)

    def render_image(self):
        return PIL.Image.new("RGB", self.size, "skyblue") if self._is_blank else super().render_image()


class FaultyWorld(World):
    """Has each of `faults` for one summoning. The list is shared with the missions that follow."""

    def __init__(self, mission, faults):
        super().__init__(mission)
        self._faults, self._fault, self._empty_image = faults, None, None

    def run_command(self, command):
        if "/summon" in command and not self.mobs:
            self._fault = self._faults.pop(0) if self._faults else None
            self._empty_image = super().render_image()
        elif command.startswith("tp"):
            self._fault = None
        super().run_command(command)
        if self._fault == "moved camera" and "/summon" in command:
            self.pose = dataclasses.replace(self.pose, x=self.pose.x + 0.3)

    def capture_frame(self):
        if self._fault == "disconnect":
            raise ConnectionResetError
        return b"" if self._fault == "no frames" else super().capture_frame()

    def render_image(self):
        image = super().render_image()
        match self._fault:
            case "stale frame":
                return self._empty_image
            case "blank frame":
                return PIL.Image.new("RGB", self.size, "skyblue")
            case "moved frame":
                return image.rotate(0, translate=(1, 0))
            case "changed scenery":
                image.paste("red", (2, 50, 12, 60))
        return image


class UnevenWorld(World):
    """Its first sites have the given defects."""

    def __init__(self, mission, defects):
        super().__init__(mission)
        self._defects, self._defect = defects, None

    def run_command(self, command):
        super().run_command(command)
        if command.startswith("tp") and self.pose.y > 2 * GROUND_LEVEL:
            self._defect = self._defects.pop(0) if self._defects else None

    def get_block(self, x, y, z):
        is_nearby = max(abs(x + 0.5 - self.pose.x), abs(z + 0.5 - self.pose.z)) < 2
        if self._defect == "unloaded chunk" or (self._defect == "cliff" and not is_nearby):
            return "air"
        if self._defect == "wall" and not is_nearby:
            return "stone"
        if y == GROUND_LEVEL:
            return {"water": "water", "tree": "leaves"}.get(self._defect, "tallgrass")
        return super().get_block(x, y, z)
