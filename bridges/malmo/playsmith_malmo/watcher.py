"""Streams the game's frames through an eraser model."""

import contextlib
from collections.abc import Generator, Sequence

import playsmith
from playsmith.images import Pixels
from playsmith_malmo import mission
from playsmith_malmo.game import Game, GameSettings, MissionRestartedError

# Blocks east and south of the player, who starts facing south.
_MOB_OFFSETS = ((-2, 5), (0, 7), (2, 5))


def iterate_erased_frames(
    client: playsmith.Client,
    model: str,
    *,
    mobs: Sequence[str] = ("villager",),
    size: tuple[int, int] = (256, 256),
    seed: int = 0,
    settings: GameSettings | None = None,
) -> Generator[tuple[Pixels, Pixels], None, None]:
    """Start a mission, summon `mobs` near the player, and yield each new frame with its erased copy.

    The game keeps only its newest frame, so a slow consumer skips frames and does not fall behind.
    """
    mission_xml = mission.create_mission_xml(size, seed, is_collecting=False)
    commands = [
        f"chat /summon {mob} ~{x} ~3 ~{z}"
        for mob in mission.normalize_mob_names(mobs)
        for x, z in _MOB_OFFSETS
    ]
    client.models.get_model(model)  # A wrong name fails now, and not after the world has loaded.
    with Game(mission_xml, settings or GameSettings()) as game:
        while True:
            with contextlib.suppress(MissionRestartedError):
                frame = game.fetch_observation(*commands).frame
                while True:
                    yield frame, client.eraser.erase_mobs(model, frame)
                    frame = game.fetch_observation().frame
                    game.reset_failure_count()
