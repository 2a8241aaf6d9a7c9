"""Files as people and other programs save them."""

import numpy as np
import PIL.ExifTags
import PIL.Image
import pytest

from playsmith.errors import InvalidInputError
from playsmith.images import convert_to_pixels, read_image
from playsmith.placement import RecordingWriter, SceneObject, read_recording
from playsmith.placement.action_table import ActionFormat, read_action_table
from playsmith.placement.scene import read_mask, read_objects
from playsmith.placement.terrain import Terrain
from tests.processes import run_command

TERRAIN = Terrain(16, np.zeros((17, 17), np.float32), np.zeros((2, 2, 3), np.uint8))
WEST = np.tile(np.arange(16) < 8, (16, 1))
WEST_IMAGE = PIL.Image.fromarray(WEST.astype(np.uint8) * 255)


def save_rotated(path):
    exif = PIL.Image.Exif()
    exif[PIL.ExifTags.Base.Orientation] = 3
    WEST_IMAGE.rotate(180).save(path, "JPEG", exif=exif)


@pytest.mark.parametrize(
    "save_mask",
    [
        *(lambda path, mode=mode: WEST_IMAGE.convert(mode).save(path) for mode in ("1", "P", "RGBA")),
        lambda path: PIL.Image.fromarray(np.where(WEST, 60000, 5000).astype(np.uint16)).save(path),
        lambda path: PIL.Image.merge("LA", [PIL.Image.new("L", (16, 16), 255), WEST_IMAGE]).save(path),
        lambda path: WEST_IMAGE.convert("CMYK").save(path, "JPEG"),
        save_rotated,
    ],
)
def test_mask_forms_select_the_same_ground(save_mask, tmp_path):
    save_mask(tmp_path / "mask.png")
    assert np.array_equal(read_mask(tmp_path / "mask.png", TERRAIN).cells, WEST)


def test_16_bit_image_is_scaled(tmp_path):
    PIL.Image.fromarray(np.uint16([[0x4000]])).save(tmp_path / "grey.png")
    assert convert_to_pixels(read_image(tmp_path / "grey.png")).tolist() == [[[0x40] * 3]]


def test_categories_ignore_letter_case(tmp_path):
    (tmp_path / "objects.csv").write_text("asset,category,x,z\nOak,Tree,1,1\noak,tree,2,2\n")
    objects = read_objects(tmp_path / "objects.csv", TERRAIN)
    assert [(item.asset, item.category) for item in objects] == [("Oak", "Tree"), ("oak", "Tree")]


def test_total_row_is_no_action(tmp_path):
    (tmp_path / "actions.csv").write_text("image,action,time\na.png,oak,1\nb.png,,2\nTotal,,3\n")
    assert [item.asset for item in read_action_table(tmp_path, ActionFormat())] == ["oak", None]


@pytest.mark.parametrize("line_ending", [b"\r", b"\r\n"])
def test_recording_with_other_line_endings_keeps_its_events(line_ending, tmp_path):
    path = tmp_path / "events.jsonl"
    for _ in range(2):
        with RecordingWriter(tmp_path) as writer:
            writer.add_objects([SceneObject("oak", (1, 2, 3))])
        path.write_bytes(line_ending.join([*path.read_bytes().splitlines(), b""]))
    assert len(read_recording(tmp_path).objects) == 2


def test_quoted_format_version_does_not_ask_for_an_upgrade(tmp_path):
    (tmp_path / "events.jsonl").write_text('{"type": "header", "format_version": "1"}\n')
    with pytest.raises(InvalidInputError, match="must be a number"):
        read_recording(tmp_path)


def test_names_print_in_a_legacy_encoding(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    (tmp_path / "cards.csv").write_text("name,cost\nZo\u00eb,1\nAda,2\n", encoding="utf-8")
    assert r"Zo\xeb" in run_command(tmp_path, "cards", "inspect", tmp_path / "cards.csv").stdout
