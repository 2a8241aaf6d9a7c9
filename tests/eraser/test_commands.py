import json

import numpy as np
import PIL.Image
import pytest

from examples.eraser import draw_frame


def test_erase_reads_every_kind_of_file_and_continues_past_a_damaged_one(server, eraser_model, tmp_path):
    source, frame = tmp_path / "shots", draw_frame(1000).resize((77, 65), PIL.Image.NEAREST)
    (source / "nested").mkdir(parents=True)
    translucent = frame.copy()
    translucent.putalpha(PIL.Image.linear_gradient("L").resize(frame.size))
    images = {
        "rgba.png": translucent,
        "palette.png": frame.quantize(),
        "grey.png": frame.convert("L"),
        "nested/photo.JPG": frame,
    }
    for name, image in images.items():
        image.save(source / name)
    (source / "damaged.png").write_text("not an image")
    output = source / "erased"
    arguments = ("eraser", "erase", eraser_model, source, "--output", output, "--save-masks")
    result = server.run_command(*arguments, expected_status=1)
    assert "damaged.png is not a readable image" in result.stderr and "Wrote 4 of 5" in result.stdout

    for name in images:
        path = (output / name).with_suffix(".png")
        original, erased = (
            np.asarray(PIL.Image.open(item).convert("RGBA")) for item in (source / name, path)
        )
        mask = np.asarray(PIL.Image.open(path.with_suffix(".mask.png")))
        assert np.array_equal(erased[~mask], original[~mask]) and np.array_equal(
            erased[..., 3], original[..., 3]
        )
        assert name == "grey.png" or (erased != original).any()
    assert "--force" in server.run_command(*arguments, expected_status=1).stderr


def test_erase_takes_a_mask_and_never_overwrites_its_input(server, eraser_model, tmp_path):
    path, mask = tmp_path / "shot.png", np.zeros((64, 64), bool)
    mask[50:60, 2:12] = True
    draw_frame(1000).save(path)
    PIL.Image.fromarray(mask).save(tmp_path / "mask.png")
    (tmp_path / "link").symlink_to(tmp_path)
    result = server.run_command(
        "eraser", "erase", eraser_model, path, "--output", tmp_path / "link", "--force", expected_status=1
    )
    assert "never replaced" in result.stderr

    server.run_command(
        "eraser",
        "erase",
        eraser_model,
        path,
        "--output",
        tmp_path / "new.png",
        "--mask",
        tmp_path / "mask.png",
    )
    is_changed = (np.asarray(PIL.Image.open(tmp_path / "new.png")) != np.asarray(draw_frame(1000))).any(
        axis=2
    )
    assert is_changed[mask].mean() > 0.8 and not is_changed[~mask].any()


def test_evaluate_reports_baselines_and_writes_a_grid(server, eraser_model, pair_directory, tmp_path):
    arguments = (pair_directory, "--backgrounds", pair_directory / "without", "--json", "--output", tmp_path)
    scores = json.loads(server.run_command("eraser", "evaluate", eraser_model, *arguments).stdout)
    telea, unchanged = scores["baselines"]["telea"], scores["baselines"]["unchanged"]
    assert scores["mask_psnr"] > telea["mask_psnr"] > unchanged["mask_psnr"] + 5
    assert scores["texture_ratio"] > telea["texture_ratio"]
    assert scores["altered_mob_free_percent"] == scores["altered_background_percent"] <= 10
    assert PIL.Image.open(tmp_path / "samples.png").height > 4 * 256


@pytest.mark.extended
def test_train_learns_to_erase_and_saves_curves(server, client, pair_directory):
    arguments = ("--name", "eraser-trained", "--max-minutes", 1, "--width", 8)
    server.run_command(
        "eraser", "train", pair_directory, "--backgrounds", pair_directory / "without", *arguments
    )
    info = client.models.get_model("eraser-trained")
    assert {"curves.png", "labels.png", "samples.png"} <= set(info.file_names)
    assert info.metrics[0].value > info.metrics[0].baselines["unchanged"] + 5
