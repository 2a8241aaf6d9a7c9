"""For each task: inputs of a small and a large size, and the commands and SDK calls to time on them.

A function writes its files into the working directory. Nothing was tuned on these inputs.
"""

import csv
import random
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import playsmith
from benchmarks.buildings_data import unpack_replays
from examples.eraser import draw_frame, write_pairs
from examples.levels import create_level
from examples.sprites import create_creature
from playsmith.buildings import read_replay, read_samples, read_tilesets
from playsmith.placement import Camera, Region, Scene, read_scene, write_scene
from playsmith.placement.island import design_island, generate_island
from playsmith_panda3d import World

# Optimisation would otherwise take its default time whatever the size, and hide the rest of the command.
TRAIN = "--name model --max-minutes 0.05"


@dataclass(frozen=True)
class Case:
    description: str
    # Without the task's name. The first trains "model".
    commands: list[str]
    calls: dict[str, Callable[[playsmith.Client], object]] = field(default_factory=dict)


def prepare_placement(is_large: bool) -> Case:
    size = 3200 if is_large else 320
    terrain = generate_island(size, seed=11)
    objects = design_island(terrain, Region(0, 0, size / 2, [[True, False]] * 2), seed=11)
    write_scene("scene", Scene(terrain, objects))
    east = Region(size / 2, 0, size / 2, [[True], [True]])
    world, frame_spec = World(Scene(terrain, [])), []

    def predict_first_frame(client: playsmith.Client) -> None:
        with client.placement.open_stream("model", objects=objects) as stream:
            camera = Camera.create_top_down((0.7 * size, 200, size / 2), 128)
            stream.predict_placements(world.capture_frame(camera, stream.frame_spec))
            frame_spec[:] = [stream.frame_spec]

    return Case(
        f"a {size:,} m island, {len(objects):,} objects",
        ["train scene --name model", "populate model scene --output new.csv", "evaluate model scene"],
        {
            "read_scene": lambda _: read_scene("scene"),
            "analyze_scene": lambda client: client.placement.analyze_scene(objects),
            "open_stream and a first frame": predict_first_frame,
            "plan_camera_paths": lambda client: client.placement.plan_camera_paths([east], frame_spec[0]),
        },
    )


def is_readable_replay(path: Path) -> bool:
    try:
        read_replay(path)
    except playsmith.PlaysmithError:
        return False
    return True


def prepare_buildings(is_large: bool) -> Case:
    replays = unpack_replays()
    paths = list(filter(is_readable_replay, sorted((replays / "train").iterdir())))[
        : 1000 if is_large else 30
    ]
    for directory, sources in (
        ("train", paths),
        ("test", sorted((replays / "test").iterdir())[: len(paths) // 10]),
    ):
        Path(directory).mkdir()
        for path in sources:
            shutil.copy(path, directory)
    samples = (sample for path in paths[:30] for sample in read_samples(path, read_tilesets()))
    sample = (max if is_large else min)(samples, key=lambda sample: len(sample.state.buildings))
    return Case(
        f"{len(paths):,} replays, a tenth as many to evaluate; "
        f"a query with {len(sample.state.buildings)} buildings",
        [f"train train {TRAIN}", "inspect train", "evaluate model test"],
        {
            "read_replay, all": lambda _: [read_replay(path).header for path in paths],
            "predict_build_tiles": lambda client: client.buildings.predict_build_tiles(
                "model", sample.state, sample.unit_id
            ),
        },
    )


def prepare_eraser(is_large: bool) -> Case:
    pair_count, frame_count, size = (5000, 20, (1920, 1080)) if is_large else (50, 1, (256, 256))
    write_pairs(Path("train"), range(pair_count))
    write_pairs(Path("test"), range(pair_count, pair_count + pair_count // 10))
    frames = [draw_frame(10**6 + index).resize(size) for index in range(frame_count)]
    Path("frames").mkdir()
    for index, frame in enumerate(frames):
        frame.save(f"frames/{index}.png")
    return Case(
        f"{pair_count:,} pairs of 64x64, a tenth as many to evaluate; "
        f"{frame_count} of {size[0]}x{size[1]} to erase",
        [f"train train {TRAIN}", "erase model frames --output erased", "evaluate model test"],
        {"erase_mobs, one frame": lambda client: client.eraser.erase_mobs("model", frames[0])},
    )


def prepare_levels(is_large: bool) -> Case:
    level_count, count, width = (1500, 100, 320) if is_large else (15, 1, 32)
    for directory, seeds in (("train", range(level_count)), ("test", range(-level_count // 10, 0))):
        Path(directory).mkdir()
        for seed in seeds:
            Path(directory, f"{seed}.txt").write_text(str(create_level(seed % 10**6, 32, 22)))
    draft = create_level(10**7, width, 22).mask_region(width // 4, 6, width // 2, 10)
    Path("draft.txt").write_text(str(draft))
    return Case(
        f"{level_count:,} levels of 32x22, a tenth as many to evaluate; "
        f"{count} to generate; {5 * width:,} cells to fill",
        [
            f"train train {TRAIN}",
            f"generate model --count {count} --output new --seed 1",
            "complete model draft.txt --output done.txt --seed 1",
            "evaluate model test",
        ],
        {
            "generate_grids": lambda client: client.levels.generate_grids("model", count, seed=1),
            "complete_grid": lambda client: client.levels.complete_grid("model", draft, seed=1),
        },
    )


def prepare_sprites(is_large: bool) -> Case:
    sprite_count, count = (5000, 160) if is_large else (100, 1)
    for directory, seeds in (
        ("train", range(sprite_count)),
        ("test", range(10**6, 10**6 + sprite_count // 10)),
    ):
        Path(directory).mkdir()
        for seed in seeds:
            create_creature(seed).save(f"{directory}/{seed}.png")
    return Case(
        f"{sprite_count:,} sprites of 24x24, a tenth as many to evaluate; {count} to generate",
        [
            f"train train {TRAIN}",
            "inspect train --output seen.png",
            f"generate model --count {count} --output new --seed 1",
            "evaluate model test",
        ],
        {"generate_images": lambda client: client.sprites.generate_images("model", count, seed=1)},
    )


def prepare_cards(is_large: bool) -> Case:
    row_count, count = (30_000, 1000) if is_large else (200, 10)
    generator = random.Random(0)

    def create_word() -> str:
        return "".join(generator.choice("bdgklmnrstv") + generator.choice("aeiou") for _ in range(3)).title()

    def create_card() -> dict[str, object]:
        cost, is_creature = generator.randint(1, 9), generator.random() < 0.6
        return {
            "name": f"{create_word()} {create_word()}",
            "type": "Creature" if is_creature else "Spell",
            "faction": generator.choice(["Ember", "Tide", "Grove", "Void"]),
            "cost": cost,
            "attack": cost + generator.randint(-1, 1) if is_creature else None,
            "health": cost + generator.randint(0, 3) if is_creature else None,
        }

    cards, new_cards = ([create_card() for _ in range(n)] for n in (row_count, row_count // 10))
    drafts = [card | {"attack": "___", "health": "___"} for card in new_cards[:count]]
    for name, rows in (("train", cards), ("test", new_cards), ("drafts", drafts)):
        with Path(f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])
    return Case(
        f"{row_count:,} rows, a tenth as many to evaluate and check; {count:,} to generate and complete",
        [
            f"train train.csv {TRAIN}",
            "inspect train.csv",
            f"generate model --count {count} --output new.csv --seed 1",
            "complete model drafts.csv --output done.csv --seed 1",
            "detect-outliers model test.csv",
            "evaluate model test.csv",
        ],
        {
            "generate_rows": lambda client: client.cards.generate_rows("model", count, seed=1),
            "complete_rows": lambda client: client.cards.complete_rows("model", drafts, seed=1),
            "detect_outliers": lambda client: client.cards.detect_outliers("model", new_cards),
        },
    )


PREPARATIONS = {
    "placement": prepare_placement,
    "buildings": prepare_buildings,
    "eraser": prepare_eraser,
    "levels": prepare_levels,
    "sprites": prepare_sprites,
    "cards": prepare_cards,
}
