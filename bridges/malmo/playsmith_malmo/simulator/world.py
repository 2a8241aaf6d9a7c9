"""A flat world with a drifting cloud and box-shaped mobs. It obeys the commands that the bridge sends."""

import dataclasses
import math
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageDraw
from lxml import etree

from playsmith_malmo.mission import Pose

GROUND_LEVEL = 64

_EYE_HEIGHT = 1.62
_FIELD_OF_VIEW = 70
_GRASS = np.random.default_rng(0).integers(-20, 20, (64, 64, 1)) + np.array([80, 140, 60])
_SKY_COLOR = (140, 180, 250)
# The half width, bottom and top of each part, in blocks, and its colour.
_MOB_PARTS = ((0.3, 0, 1.4, "#6a4030"), (0.45, 0.9, 1.2, "#543226"), (0.25, 1.4, 1.95, "#c09070"))


class World:
    def __init__(self, mission: etree._Element) -> None:
        self.size = int(mission.findtext(".//{*}Width")), int(mission.findtext(".//{*}Height"))
        self.pose = Pose(0.5, GROUND_LEVEL, 0.5)
        self.mobs: list[tuple[str, Pose]] = []
        self.tick = 0
        self._player_name = mission.findtext(".//{*}Name")
        self._grid_bounds = {
            grid.get("name"): [(int(grid[0].get(axis)), int(grid[1].get(axis))) for axis in "yzx"]
            for grid in mission.iterfind(".//{*}Grid")
        }
        self._grids: dict[str, list[str]] = {}

    def get_block(self, x: int, y: int, z: int) -> str:
        return "grass" if y < GROUND_LEVEL else "air"

    def advance_tick(self, commands: list[str]) -> None:
        self.tick += 1
        for command in commands:
            self.run_command(command)

    def run_command(self, command: str) -> None:
        pose = self.pose
        match command.split():
            case ["tp", x, y, z]:
                self.pose, self._grids = Pose(float(x), float(y), float(z), pose.yaw, pose.pitch), {}
            case ["setYaw", yaw]:
                self.pose = dataclasses.replace(pose, yaw=float(yaw))
            case ["setPitch", pitch]:
                self.pose = dataclasses.replace(pose, pitch=float(pitch))
            case ["chat", "/summon", name, x, _, z, *_]:
                x_value, z_value = (
                    origin + float(text[1:]) if text[0] == "~" else float(text)
                    for origin, text in ((pose.x, x), (pose.z, z))
                )
                self.mobs.append((name, Pose(x_value, GROUND_LEVEL, z_value)))
            case ["chat", "/entitydata", *_]:
                self.mobs = []

    def observe_state(self) -> dict[str, Any]:
        pose = self.pose
        self._grids = self._grids or {
            name: self._list_blocks(bounds) for name, bounds in self._grid_bounds.items()
        }
        entities = [{"name": name, "life": 20} for name, _ in [(self._player_name, pose), *self.mobs]]
        values = dict(zip(("XPos", "YPos", "ZPos", "Yaw", "Pitch"), dataclasses.astuple(pose), strict=True))
        return {**values, "entities": entities, **self._grids}

    def capture_frame(self) -> bytes:
        """Return RGB pixels, bottom row first."""
        return np.asarray(self.render_image())[::-1].tobytes()

    def render_image(self) -> PIL.Image.Image:
        (width, height), pose = self.size, self.pose
        focal_length = height / 2 / math.tan(math.radians(_FIELD_OF_VIEW / 2))
        horizon = height / 2 - focal_length * math.tan(math.radians(pose.pitch))
        # Ground positions are complex numbers, x + iz.
        position, forward = complex(pose.x, pose.z), 1j * np.exp(1j * math.radians(pose.yaw))
        rows, columns = np.ogrid[:height, :width]
        distances = _EYE_HEIGHT * focal_length / np.maximum(rows - horizon, 1)
        texels = 4 * (position + forward * distances * (1 + 1j * (columns - width / 2) / focal_length))
        ground = _GRASS[texels.real.astype(int) % len(_GRASS), texels.imag.astype(int) % len(_GRASS)]
        image = PIL.Image.fromarray(np.where(rows[..., None] > horizon, ground, _SKY_COLOR).astype(np.uint8))
        draw = PIL.ImageDraw.Draw(image, "RGBA")
        cloud_left = (pose.yaw + self.tick / 10) % width
        draw.rectangle((cloud_left, height // 20, cloud_left + width / 4, height // 8), "white")
        offsets = [(complex(mob.x, mob.z) - position) / forward for _, mob in self.mobs]
        for offset in sorted((item for item in offsets if item.real > 1), key=abs, reverse=True):
            scale = focal_length / offset.real
            x, y = width / 2 + scale * offset.imag, horizon + scale * _EYE_HEIGHT
            draw.ellipse((x - scale / 2, y - scale / 7, x + scale / 2, y + scale / 7), "#00000070")
            for radius, bottom, top, color in _MOB_PARTS:
                draw.rectangle(
                    (x - scale * radius, y - scale * top, x + scale * radius, y - scale * bottom), color
                )
        return image

    def _list_blocks(self, bounds: list[tuple[int, int]]) -> list[str]:
        """x varies fastest, then z, then y."""
        ys, zs, xs = (
            range(math.floor(origin) + low, math.floor(origin) + high + 1)
            for origin, (low, high) in zip((self.pose.y, self.pose.z, self.pose.x), bounds, strict=True)
        )
        return [self.get_block(x, y, z) for y in ys for z in zs for x in xs]
