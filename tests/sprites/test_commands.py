import json

import numpy as np
import PIL.Image
import pytest

from examples import sprites as example
from playsmith.sprites import create_sheet


def test_sheet_is_inspected_learnt_and_generated(server, tmp_path):
    sheet_path = tmp_path / "sheet.png"
    create_sheet(map(example.create_creature, range(40))).save(sheet_path)
    result = server.run_command("sprites", "inspect", sheet_path, "--output", tmp_path / "seen.png")
    assert "40 sprites" in result.stdout and "cells of 24x24" in result.stderr
    assert "nearest_iou" in server.run_command("sprites", "train", sheet_path, "--name", "sheet").stdout

    arguments = ("sprites", "generate", "sheet", "--count", 4, "--output", tmp_path / "new")
    server.run_command(*arguments)
    with (
        PIL.Image.open(tmp_path / "new/sheet.png") as sheet,
        PIL.Image.open(tmp_path / "new/sprite-002.png") as sprite,
    ):
        assert sprite.mode == "RGBA" and np.array_equal(sheet.crop((24, 0, 48, 24)), sprite)
    assert "--force" in server.run_command(*arguments, expected_status=1).stderr


def test_evaluation_is_near_the_real_sprites(server, creature_model, tmp_path):
    for seed in range(100, 130):
        example.create_creature(seed).save(tmp_path / f"{seed}.png")
    scores = json.loads(server.run_command("sprites", "evaluate", creature_model, tmp_path, "--json").stdout)
    for name in ("nearest_iou", "mutual_iou", "coverage", "one_piece"):
        assert scores[name] == pytest.approx(scores["baselines"]["real"][name], abs=0.06)
    assert scores["near_copies"] == 0 and scores["baselines"]["mean_blob"]["mutual_iou"] == 1
