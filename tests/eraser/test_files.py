import shutil
import struct
import zlib

import numpy as np
import PIL.Image
import pytest

from examples.eraser import draw_frame, write_pairs
from playsmith import InvalidInputError, LimitExceededError, NotFoundError
from playsmith.eraser import build_dataset, read_frame
from playsmith.eraser.dataset import list_pairs


@pytest.fixture
def directory(tmp_path):
    write_pairs(tmp_path, range(3))
    return tmp_path


def test_unmatched_frames_are_named(directory):
    (directory / "with/0001.png").rename(directory / "with/0007.png")
    with pytest.raises(InvalidInputError, match=r"without.0001\.png, .*with.0007\.png"):
        build_dataset(directory)


def test_differently_sized_frames_are_named(directory):
    for name in ("0000", "0002"):
        draw_frame(0).resize((64, 48)).save(directory / f"with/{name}.png")
    with pytest.raises(InvalidInputError, match=r"0000\.png \(64x48, against 64x64\), .*0002\.png"):
        build_dataset(directory)


def test_wrong_directory_and_repeated_name_are_explained(directory):
    with pytest.raises(NotFoundError, match="has no with/"):
        build_dataset(directory / "with")
    shutil.copy(directory / "with/0001.png", directory / "with/0001.jpg")
    with pytest.raises(InvalidInputError, match="same name"):
        build_dataset(directory)


def test_frames_match_across_letter_case_and_formats(directory):
    (directory / "with/0001.png").unlink()
    draw_frame(1).save(directory / "with/0001.JPG")
    (directory / "with/._0001.JPG").write_bytes(b"macOS metadata")
    (directory / "with").rename(directory / "With")
    assert [pair.with_path.name for pair in list_pairs(directory)] == ["0000.png", "0001.JPG", "0002.png"]


@pytest.mark.parametrize(
    "text",
    [
        "id,site\n0000,a\n0001,a\n0002,b\n",
        "\ufeffMy pairs\r\n\r\nSite;ID\r\na;0\r\na;1\r\nb;2",
        "id,site\n0000.png,a\n0001.PNG,A\n0002.png,b\n",
    ],
)
def test_manifest_gives_sites_as_written_or_as_a_spreadsheet_saves_it(directory, text):
    (directory / "manifest.csv").write_bytes(text.encode())
    assert [pair.site for pair in list_pairs(directory)] == ["a", "a", "b"]


def test_manifest_of_other_images_is_refused(directory):
    (directory / "Manifest.CSV").write_text("id,site\nshot-1,a\n")
    with pytest.raises(InvalidInputError, match=r"No id in .* The first is 'shot-1'"):
        list_pairs(directory)


def test_without_a_manifest_consecutive_frames_share_a_site(pair_directory):
    sites = [pair.site for pair in list_pairs(pair_directory)]
    assert sites[0::2] == sites[1::2] and len(set(sites)) == 16


def test_sixteen_bit_and_rotated_files_are_read_as_viewers_show_them(tmp_path):
    PIL.Image.fromarray(np.full((2, 3), 0x8000, np.uint16)).save(tmp_path / "deep.png")
    assert (read_frame(tmp_path / "deep.png") == 128).all()
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.new("RGB", (8, 4)).save(tmp_path / "rotated.jpg", exif=exif)
    assert read_frame(tmp_path / "rotated.jpg").shape == (8, 4, 3)


def test_image_past_the_pixel_limit_is_refused_from_its_header(tmp_path):
    path = tmp_path / "huge.png"
    draw_frame(0).save(path)
    content = path.read_bytes()
    # Decoding would fail as truncated, because the data is still that of 64x64 pixels.
    header = b"IHDR" + struct.pack(">II", 5000, 4000) + content[24:29]
    path.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    with pytest.raises(LimitExceededError, match=r"huge\.png is 20,000,000"):
        read_frame(path)
