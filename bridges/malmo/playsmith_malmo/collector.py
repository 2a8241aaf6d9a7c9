"""Collects pairs of frames: teleport, capture, summon, capture, clear, and capture once more to verify."""

import dataclasses
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from playsmith.datasets import ProgressCallback, ignore_progress
from playsmith.errors import InvalidInputError
from playsmith.files import PathLike
from playsmith.images import Pixels
from playsmith_malmo import mission
from playsmith_malmo.frame_checks import has_changed, has_moved, is_blank
from playsmith_malmo.game import Game, GameError, GameSettings, MissionRestartedError, Observation
from playsmith_malmo.mission import Pose
from playsmith_malmo.pair_store import Pair, open_pair_store
from playsmith_malmo.sites import CaptureRejectedError, Terrain, find_ground_level

# Long teleports can stop chunks from loading, so sites follow a random walk with steps of up to this length.
_MAX_STEP_BLOCKS = 300
_VIEWS_PER_SITE = 4
_MAX_MOB_COUNT = 3
_PROFESSION_COUNT = 5
# In frames, which come once per game tick, 20 times a second.
_STEADY_FRAME_COUNT = 10
_MAX_WAIT_FRAME_COUNT = 100
_NUDGE_INTERVAL = 20
_MAX_CONSECUTIVE_DROP_COUNT = 100


@dataclass
class CollectionReport:
    # In the directory, including those of earlier runs.
    pair_count: int = 0
    added_count: int = 0
    # Sites, views and pairs, by the reason for dropping them.
    drop_counts: Counter[str] = field(default_factory=Counter)

    def format_drops(self) -> str:
        return (
            ", ".join(f"{reason} ({count})" for reason, count in self.drop_counts.most_common()) or "nothing"
        )


def collect_pairs(
    output_directory: PathLike,
    count: int,
    *,
    mobs: Sequence[str] = ("villager",),
    size: tuple[int, int] = (256, 256),
    seed: int = 0,
    settings: GameSettings | None = None,
    on_progress: ProgressCallback = ignore_progress,
) -> CollectionReport:
    """Add pairs to `output_directory` until it holds `count`. `seed` selects the world and the sites."""
    mission_xml = mission.create_mission_xml(size, seed, is_collecting=True)
    if not (mob_names := mission.normalize_mob_names(mobs)):
        raise InvalidInputError("mobs must name at least one mob.")
    with open_pair_store(Path(output_directory)) as store:
        report = CollectionReport(store.pair_count)
        if store.pair_count >= count:
            return report
        on_progress("Starting the mission", 0)
        with Game(mission_xml, settings or GameSettings()) as game:
            # Seeded by the next id, so that a resumed run visits new sites.
            collector = _Collector(game, mob_names, random.Random(f"{seed}:{store.next_id}"))
            attempts = collector.iterate_attempts()
            try:
                while store.pair_count < count:
                    store.add_pair(
                        _find_next_pair(
                            attempts,
                            report,
                            lambda: on_progress("Collecting pairs", store.pair_count / count),
                        )
                    )
                    game.reset_failure_count()
                    report.pair_count, report.added_count = store.pair_count, report.added_count + 1
            except GameError as error:
                raise GameError(
                    f"{error} {store.pair_count} of {count} pairs are saved, and the same command resumes. "
                    f"Dropped: {report.format_drops()}."
                ) from None
    return report


def _find_next_pair(
    attempts: Iterator[Pair | str], report: CollectionReport, on_attempt: Callable[[], None]
) -> Pair:
    for _ in range(_MAX_CONSECUTIVE_DROP_COUNT):
        on_attempt()
        if isinstance(result := next(attempts), Pair):
            return result
        report.drop_counts[result] += 1
    raise GameError(f"The last {_MAX_CONSECUTIVE_DROP_COUNT} attempts were all dropped.")


class _Collector:
    def __init__(self, game: Game, mob_names: list[str], generator: random.Random) -> None:
        self._game = game
        self._mob_names = mob_names
        self._generator = generator
        self._position = (0, 0)
        self._previous_frame: Pixels | None = None

    def iterate_attempts(self) -> Iterator[Pair | str]:
        """Yield each pair, and the reason for each dropped site, view or pair."""
        while True:
            try:
                terrain, first_yaw = self._visit_site(), self._generator.uniform(-180, -90)
                for index in range(_VIEWS_PER_SITE):
                    try:
                        yield self._capture_pair(terrain, first_yaw + index * 360 / _VIEWS_PER_SITE)
                    except CaptureRejectedError as rejection:
                        yield str(rejection)
            except CaptureRejectedError as rejection:
                yield str(rejection)
            except MissionRestartedError:
                yield "disconnect"

    def _visit_site(self) -> Terrain:
        x, z = (
            value + self._generator.randint(-_MAX_STEP_BLOCKS, _MAX_STEP_BLOCKS) for value in self._position
        )
        self._position = x, z
        overhead = Pose(x + 0.5, mission.COLUMN_DEPTH, z + 0.5)
        column = self._teleport_player(overhead, "column")
        standing = dataclasses.replace(overhead, y=find_ground_level(column, overhead.y))
        return Terrain(self._teleport_player(standing, "terrain"), standing)

    def _teleport_player(self, pose: Pose, grid_name: str) -> list[str]:
        """Return the blocks of a grid at `pose`."""
        self._game.fetch_observation(*mission.format_pose_commands(pose))
        match_count = 0
        for _ in range(_MAX_WAIT_FRAME_COUNT):
            observation = self._game.fetch_observation()
            blocks = observation.info.get(grid_name, ())
            match_count += observation.pose.is_close(pose) and any(block != "air" for block in blocks)
            if match_count == _STEADY_FRAME_COUNT // 2:  # Grids arrive some ticks after the position.
                return blocks
        raise CaptureRejectedError("unloaded chunk")

    def _capture_pair(self, terrain: Terrain, yaw: float) -> Pair:
        generator = self._generator
        view = terrain.choose_view(yaw, generator)
        poses = terrain.choose_mob_poses(view, generator.randint(1, _MAX_MOB_COUNT), generator)
        mobs = generator.choices(self._mob_names, k=len(poses))
        summon_commands = [
            mission.format_summon_command(mob, pose, generator.randrange(_PROFESSION_COUNT))
            for mob, pose in zip(mobs, poses, strict=True)
        ]
        without_mobs = self._capture_frame(view, 0, mission.format_pose_commands(view))
        with_mobs = self._capture_frame(view, len(mobs), summon_commands)
        if has_moved(without_mobs, with_mobs):
            raise CaptureRejectedError("moved frame")
        # If the empty view does not return, terrain loaded or an animal walked in between the captures.
        if has_changed(without_mobs, self._capture_frame(view, 0, [mission.CLEAR_COMMAND])):
            raise CaptureRejectedError("changed scenery")
        return Pair(without_mobs, with_mobs, view, mobs)

    def _capture_frame(self, view: Pose, mob_count: int, commands: list[str]) -> Pixels:
        """Send `commands`, and return the first steady frame that shows their effect."""
        steady_frame, steady_count, reason = None, 0, ""
        for index in range(1, _MAX_WAIT_FRAME_COUNT + 1):
            observation = self._game.fetch_observation(*commands)
            commands = []
            if problem := self._find_problem(observation, view, mob_count):
                steady_frame, reason = None, problem
            elif steady_frame is None or has_changed(steady_frame, observation.frame):
                steady_frame, steady_count, reason = observation.frame, 1, "unsteady frame"
            elif (steady_count := steady_count + 1) == _STEADY_FRAME_COUNT:
                self._previous_frame = observation.frame
                return observation.frame
            if problem == "stray mob" and mob_count == 0:
                commands = [mission.CLEAR_COMMAND]
            elif problem == "blank frame" and index % _NUDGE_INTERVAL == 0:
                # Minecraft may draw newly loaded chunks only after the view has turned.
                self._game.fetch_observation(f"setYaw {view.yaw + 1}")
                commands = [f"setYaw {view.yaw}"]
        self._previous_frame = observation.frame
        raise CaptureRejectedError(reason)

    def _find_problem(self, observation: Observation, view: Pose, mob_count: int) -> str | None:
        if not observation.pose.is_close(view):
            return "moved camera"
        if observation.count_mobs() != mob_count:
            return "stray mob" if observation.count_mobs() > mob_count else "missing mob"
        if is_blank(observation.frame):
            return "blank frame"
        # The observation can be ahead of the picture. Mobs that are hidden look the same.
        if self._previous_frame is not None and not has_changed(self._previous_frame, observation.frame):
            return "stale frame"
        return None
