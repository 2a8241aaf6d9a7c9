"""Checks the links, commands and Python code of the README and of docs/.

Every command is parsed. On the pages in PREPARATIONS, all but the interactive ones also run, on generated
files, and so do the Python blocks that open a client.
"""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import typer.main

import playsmith
from examples.eraser import draw_frame, write_pairs
from examples.levels import create_level
from examples.sprites import create_creature
from playsmith.files import get_home_directory
from playsmith.images import write_png
from playsmith.placement import Camera, Region, Scene, read_scene, write_scene
from playsmith.placement.island import design_island, generate_island
from playsmith_cli.main import app
from playsmith_panda3d import record_walkthrough
from playsmith_server.app import TASKS
from tests.buildings import games
from tests.levels.maps import write_map
from tests.placement.datasets import create_image, write_colour_recording
from tests.requirements import REPOSITORY_DIRECTORY

PAGES = [REPOSITORY_DIRECTORY / "README.md", *sorted((REPOSITORY_DIRECTORY / "docs").glob("*.md"))]
# These wait for a person, a game or another machine.
INTERACTIVE_COMMANDS = {"serve", "playground", "edit", "collect", "watch", "join"}


def read_blocks(page, languages):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    return [code for language, code in blocks if language in languages]


def read_commands(page):
    lines = "".join(read_blocks(page, ("sh", ""))).replace("\\\n", "").splitlines()
    matches = (re.match(r"(?:\w+=\S+ )*playsmith (.*)", line) for line in lines)
    return [shlex.split(match[1], comments=True) for match in matches if match]


def remove_callbacks(command):
    command.callback = None
    for subcommand in getattr(command, "commands", {}).values():
        remove_callbacks(subcommand)
    return command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_and_commands_parse(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
    parser = remove_callbacks(typer.main.get_command(app))
    for arguments in read_commands(page):
        parser.main(arguments, standalone_mode=False)


def prepare_placement(monkeypatch):
    terrain = generate_island(256)
    for name, cells in (("my-scene", [[True, False]] * 2), ("another-finished-scene", [[True, True]] * 2)):
        write_scene(name, Scene(terrain, design_island(terrain, Region(0, 0, 128, cells))))
    return {
        "image": np.full((64, 64, 3), (60, 100, 50), np.uint8),
        "camera": Camera.create_top_down((64, 100, 64), 128),
        "depth": np.full((8, 8), 80, np.float32),
        "spawn_object": lambda asset, position, yaw, scale: position,
    }


def prepare_action_models(monkeypatch):
    write_scene("my-scene", Scene(generate_island(128), []))
    for seed, name in enumerate(("walk", "another-walk")):
        write_colour_recording(name, [None, None, "oak", "rock"], 200, seed)
    random, rows = np.random.default_rng(0), ["image,stick_x"]
    for index in range(200):
        steering = random.integers(3)
        write_png(Path(f"kart/{index}.png"), create_image(("oak", None, "rock")[steering], random))
        rows.append(f"{index}.png,{steering - 1}")
    Path("kart/controls.csv").write_text("\n".join(rows))


def prepare_editor(monkeypatch):
    prepare_placement(monkeypatch)
    record_walkthrough(read_scene("my-scene"), "walk", max_steps=150)
    write_png(Path("roads.png"), np.eye(64, dtype=np.uint8) * 255)


def prepare_deployment(monkeypatch):
    prepare_placement(monkeypatch)
    shutil.copytree("my-scene", "scenes/forest")
    shutil.copy(get_home_directory() / "connection.json", "gpu.json")


def prepare_buildings(monkeypatch):
    games.write_scripted_games(Path("replays"), range(40))
    Path("game.rep").write_bytes(games.encode_scripted_game(99))
    monkeypatch.setenv("PLAYSMITH_TILESETS", str(games.write_tilesets(Path.cwd())))


def prepare_eraser(monkeypatch):
    write_pairs(Path("pairs"), range(20))
    write_pairs(Path("other-pairs"), range(20, 24))
    for directory, has_mobs in (("screenshots", True), ("landscapes", False)):
        Path(directory).mkdir()
        draw_frame(30, has_mobs).save(f"{directory}/0.png")
    draw_frame(31).save("shot.png")


def prepare_levels(monkeypatch):
    for index, name in enumerate([*(f"maps/{seed}" for seed in range(8)), "other-maps/0", "draft"]):
        gids = [[1 + ".XH".find(tile) % 4 for tile in row] for row in create_level(index).get_rows()]
        write_map(Path(f"{name}.tmx"), {"ground": gids})
    Path("rules.toml").write_text("training_adjacencies = true\n")


def prepare_sprites(monkeypatch):
    for directory, seeds in (("art/monsters", range(60)), ("art/other-monsters", range(60, 90))):
        Path(directory).mkdir(parents=True)
        for seed in seeds:
            create_creature(seed).save(f"{directory}/{seed}.png")
    create_creature(99).save("goblin.png")


def prepare_cards(monkeypatch):
    table = (REPOSITORY_DIRECTORY / "examples" / "cards.csv").read_text()
    Path("examples").mkdir()
    for name in ("examples/cards.csv", "other-cards.csv"):
        Path(name).write_text(table)
    [drafts] = [
        code
        for code in read_blocks(PAGES[0].parent / "docs/cards.md", ("", "csv"))
        if code.startswith("Name,")
    ]
    Path("drafts.csv").write_text(drafts)


# By page: the function that writes its files and returns its variables.
PREPARATIONS = {
    "README": prepare_placement,
    "placement": prepare_placement,
    "action-models": prepare_action_models,
    "panda3d": prepare_editor,
    "deployment": prepare_deployment,
    "buildings": prepare_buildings,
    "eraser": prepare_eraser,
    "levels": prepare_levels,
    "sprites": prepare_sprites,
    "cards": prepare_cards,
}


@pytest.mark.parametrize("name", PREPARATIONS)
def test_page_runs(name, user_directory, monkeypatch):
    [page] = [page for page in PAGES if page.stem == name]
    variables = {"playsmith": playsmith, **(PREPARATIONS[name](monkeypatch) or {})}
    commands = [item for item in read_commands(page) if INTERACTIVE_COMMANDS.isdisjoint(item[:2])]
    blocks = [code for code in read_blocks(page, ["python"]) if "Client(" in code]
    assert commands and (blocks or name not in {task.name for task in TASKS})
    for arguments in commands:
        assert not app(arguments, standalone_mode=False), arguments
    for code in blocks:
        exec(code, variables)
