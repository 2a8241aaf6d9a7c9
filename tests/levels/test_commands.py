import json

import numpy as np
import PIL.Image
import pytest

from examples import levels as example
from playsmith.levels import read_level
from tests.levels.maps import GRASS, WATER, create_lake_layers, render_with_tiled, write_map


@pytest.fixture(scope="module")
def lake_path(server, tmp_path_factory):
    """The one map that the model "lakes" is trained on."""
    path = write_map(tmp_path_factory.mktemp("maps") / "lakes.tmx", create_lake_layers(), "base64", "zlib")
    result = server.run_command("levels", "train", path, "--name", "lakes", "--max-minutes", 0.2)
    assert "hole_accuracy" in result.stdout
    return path


def test_generated_map_opens_in_tiled_with_layers_that_agree(server, lake_path, tmp_path):
    (tmp_path / "rules.toml").write_text('[[counts]]\ntiles = "terrain:4"\nexactly = 2\n')
    arguments = ("--size", "50x20", "--count", 2, "--constraints", tmp_path / "rules.toml", "--seed", 1)
    result = server.run_command("levels", "generate", "lakes", "--output", tmp_path / "new", *arguments)
    assert "layers are empty: Spawns" in result.stderr and "seed 1" in result.stdout

    path = tmp_path / "new" / "level-002.tmx"
    ground, props = read_level(path).gids
    assert ground.shape == (20, 50) and np.count_nonzero(props >> 31) == 2
    assert set(zip(ground.flat, props.flat, strict=True)) <= set(
        zip(*read_level(lake_path).gids.reshape(2, -1), strict=True)
    )
    assert not ((ground[1:] == WATER) & (ground[:-1] == GRASS)).any()
    with PIL.Image.open(tmp_path / "new" / "level-002-preview.png") as preview:
        assert np.array_equal(preview, render_with_tiled(path, tmp_path / "tiled.png")[..., :3])


def test_completed_map_keeps_its_objects_and_other_cells(server, lake_path, tmp_path):
    layers = create_lake_layers(20)
    layers["Props"][0, 0] = WATER  # A combination that the training map lacks.
    layers["Ground"][10, 10] = 8  # Not in the training map, so it marks a cell.
    path = write_map(tmp_path / "draft.tmj", layers, origin=(-16, -16))
    arguments = (
        "--region",
        "-15,-16,6,5",
        "--mask-token",
        "terrain:7",
        "--output",
        tmp_path / "new" / "map.tmj",
    )
    assert "Filled 31 cells" in server.run_command("levels", "complete", "lakes", path, *arguments).stdout

    is_changed = (read_level(tmp_path / "new" / "map.tmj").gids != list(layers.values())).any(axis=0)
    assert is_changed[10, 10]
    is_changed[10, 10] = is_changed[:5, 1:7] = False
    assert not is_changed.any() and "hero" in (tmp_path / "new" / "map.tmj").read_text()


def test_text_level_is_completed_in_its_own_format_and_not_replaced(server, platformer_model, tmp_path):
    (tmp_path / "draft.csv").write_bytes(b".;?;?;.\r\n.;[;?;.\r\nX;X;X;X\r\n")
    arguments = (
        "levels",
        "complete",
        platformer_model,
        tmp_path / "draft.csv",
        "--output",
        tmp_path / "new.csv",
    )
    server.run_command(*arguments, "--greedy")
    assert (tmp_path / "new.csv").read_bytes() == b".;<;>;.\r\n.;[;];.\r\nX;X;X;X\r\n"
    assert "--force" in server.run_command(*arguments, expected_status=1).stderr


def test_evaluation_beats_the_baselines(server, platformer_model, tmp_path):
    for seed in range(100, 106):
        (tmp_path / f"{seed}.txt").write_text(str(example.create_level(seed)))
    arguments = (tmp_path, "--game", "mario", "--json", "--output", tmp_path / "images")
    scores = json.loads(server.run_command("levels", "evaluate", platformer_model, *arguments).stdout)
    baselines = scores["baselines"]
    assert scores["hole_accuracy"] > baselines["majority"]["hole_accuracy"] + 0.05
    assert scores["pattern_kl_3x3"] < baselines["independent"]["pattern_kl_3x3"] / 4
    assert (scores["pipes_whole"], scores["copy_share"]) == (1, 0) and scores["pipe_tiles"] > 1
    assert (tmp_path / "images" / "model.png").exists()
