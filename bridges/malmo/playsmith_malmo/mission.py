"""The mission XML, and the commands that are sent during a mission."""

from collections.abc import Iterable
from dataclasses import dataclass

from playsmith.errors import InvalidInputError

AGENT_NAME = "Camera"
# The grid "column" reaches this far down from the player, and "terrain" this far in each direction.
COLUMN_DEPTH = 200
TERRAIN_RADIUS, TERRAIN_HALF_HEIGHT = 8, 5

# The entity ids of Minecraft 1.11 that stand on land.
MOB_NAMES = (
    *(
        "chicken",
        "cow",
        "creeper",
        "donkey",
        "enderman",
        "horse",
        "husk",
        "llama",
        "mooshroom",
        "mule",
        "ocelot",
    ),
    *("pig", "polar_bear", "rabbit", "sheep", "skeleton", "slime", "snowman", "spider", "stray", "villager"),
    *("villager_golem", "witch", "wolf", "zombie", "zombie_pigman", "zombie_villager"),
)
# A peaceful world removes hostile mobs at once, and dropped items would stay in the frame.
SETUP_COMMANDS = (
    "chat /difficulty easy",
    "chat /gamerule doMobLoot false",
    "chat /gamerule doWeatherCycle false",
)
# Skips the second of death animation that /kill plays.
CLEAR_COMMAND = "chat /entitydata @e[type=!Player] {Health:0,DeathTime:19}"

_MIN_SIDE, _MAX_SIDE = 32, 2160
_MISSION = """\
<Mission xmlns="http://ProjectMalmo.microsoft.com">
  <About><Summary>Playsmith eraser</Summary></About>
  <ServerSection>
    <ServerInitialConditions>
      <Time><StartTime>6000</StartTime><AllowPassageOfTime>false</AllowPassageOfTime></Time>
      <Weather>clear</Weather>
      <AllowSpawning>{allows_spawning}</AllowSpawning>
    </ServerInitialConditions>
    <ServerHandlers>
      <DefaultWorldGenerator seed="{seed:d}"/>
      <ServerQuitWhenAnyAgentFinishes/>
    </ServerHandlers>
  </ServerSection>
  <AgentSection mode="{mode}">
    <Name>{agent_name}</Name>
    <AgentStart/>
    <AgentHandlers>
      <VideoProducer want_depth="false"><Width>{width:d}</Width><Height>{height:d}</Height></VideoProducer>
      <AbsoluteMovementCommands/>
      <ChatCommands/>
      <MissionQuitCommands/>
      <ObservationFromFullStats/>{observations}
    </AgentHandlers>
  </AgentSection>
</Mission>
"""
_COLLECTION_OBSERVATIONS = f"""
      <ObservationFromNearbyEntities>
        <Range name="entities" xrange="64" yrange="64" zrange="64"/>
      </ObservationFromNearbyEntities>
      <ObservationFromGrid>
        <Grid name="column"><min x="0" y="-{COLUMN_DEPTH}" z="0"/><max x="0" y="0" z="0"/></Grid>
        <Grid name="terrain">
          <min x="-{TERRAIN_RADIUS}" y="-{TERRAIN_HALF_HEIGHT}" z="-{TERRAIN_RADIUS}"/>
          <max x="{TERRAIN_RADIUS}" y="{TERRAIN_HALF_HEIGHT}" z="{TERRAIN_RADIUS}"/>
        </Grid>
      </ObservationFromGrid>"""


@dataclass(frozen=True)
class Pose:
    """The feet's position, in blocks. Yaw 0 faces +z and 90 degrees faces -x. Positive pitch looks down."""

    x: float
    y: float
    z: float
    yaw: float = 0
    pitch: float = 0

    def is_close(self, other: "Pose") -> bool:
        turn = (self.yaw - other.yaw + 180) % 360 - 180
        differences = (self.x - other.x, self.y - other.y, self.z - other.z, turn, self.pitch - other.pitch)
        return max(map(abs, differences)) < 0.02


def create_mission_xml(size: tuple[int, int], seed: int, *, is_collecting: bool) -> str:
    """A collecting player is a spectator, who does not fall, is not pushed and outlines no block."""
    if not _MIN_SIDE <= min(size) <= max(size) <= _MAX_SIDE or size[0] % 4:
        raise InvalidInputError(
            f"Each side of the frames must be between {_MIN_SIDE} and {_MAX_SIDE}, and the width a "
            f"multiple of 4, not {size[0]}x{size[1]}."
        )
    return _MISSION.format(
        allows_spawning="false" if is_collecting else "true",
        seed=seed,
        mode="Spectator" if is_collecting else "Creative",
        agent_name=AGENT_NAME,
        width=size[0],
        height=size[1],
        observations=_COLLECTION_OBSERVATIONS if is_collecting else "",
    )


def normalize_mob_names(names: Iterable[str]) -> list[str]:
    """Return entity ids for names such as "Polar Bear" or "minecraft:cow"."""
    ids = ["_".join(name.lower().split()).removeprefix("minecraft:") for name in names if name.strip()]
    if unknown_ids := [name for name in ids if name not in MOB_NAMES]:
        raise InvalidInputError(
            f"The mob {unknown_ids[0]!r} is unknown. Choose from: {', '.join(MOB_NAMES)}."
        )
    return ids


def format_pose_commands(pose: Pose) -> list[str]:
    return [
        f"tp {pose.x:.2f} {pose.y:.2f} {pose.z:.2f}",
        f"setYaw {pose.yaw:.2f}",
        f"setPitch {pose.pitch:.2f}",
    ]


def format_summon_command(mob: str, pose: Pose, profession: int) -> str:
    """Summon a mob that stands still. `profession` selects a villager's robe, and other mobs ignore it."""
    tags = f"NoAI:1,Silent:1,Invulnerable:1,Rotation:[{pose.yaw:.0f}f,0f],Profession:{profession}"
    return f"chat /summon {mob} {pose.x:.2f} {pose.y:.2f} {pose.z:.2f} {{{tags}}}"
