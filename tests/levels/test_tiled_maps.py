import base64
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from playsmith import InvalidInputError, LimitExceededError, NotFoundError
from playsmith.levels import Grid, read_level
from playsmith.levels.level_files import format_template, parse_template
from tests.levels.maps import COMPRESSORS, TILE_COUNT, render_with_tiled, write_map
from tests.requirements import require_shared_path

# Non-zero cells, cells with a flag, and the sum of the ids without flags.
PUBLIC_MAPS = {
    "tiled_examples/desert.tmx": (1600, 0, 47054),
    "tiled_examples/orthogonal-outside.tmx": (1585, 51, 262275),
    "tiled_examples/rpg/island.tmx": (2876, 4, 587339),
    "tiled_examples/sewers.tmx": (2530, 0, 69177),
    "tiled_examples/hexagonal-mini.tmx": (400, 0, 3421),
    "tiled_examples/isometric_staggered_grass_and_water.tmx": (1250, 0, 9466),
    "pytmx/formosa-base64.tmx": (256, 25, 22053),
    "pytmx/test01.tmx": (309, 25, 27724),
    "pytmx/formosa.json": (309, 25, 27724),
    "rs_tiled/tiled_csv.tmx": (161, 0, 5963),
    "rs_tiled/tiled_base64_gzip.tmx": (161, 0, 5963),
    "rs_tiled/tiled_base64_zstandard.tmx": (161, 0, 5963),
    "rs_tiled/tiled_base64_zlib_infinite.tmx": (2580, 0, 64075),
    "rs_tiled/tiled_flipped.tmx": (4, 4, 12),
    "rs_tiled/tiled_group_layers.tmx": (27, 0, 945),
    "pytiled_parser/layer_tests/b64_zstd/map.json": (48, 0, 1176),
    "pytiled_parser/layer_tests/infinite_map_b64/map.json": (48, 0, 1176),
    "pytiled_parser/map_tests/cross_format_tileset/map.json": (0, 0, 0),
    "tileson/test-maps/ultimate_test_v1.5.tmj": (207, 4, 2751),
}
CODECS = [("csv", ""), ("", ""), *(("base64", compression) for compression in COMPRESSORS)]
FLIPPED_GIDS = np.array([[1 + index | index << 29 for index in range(TILE_COUNT)]])


@pytest.mark.parametrize("name", PUBLIC_MAPS)
def test_public_map_has_its_known_values_before_and_after_a_round_trip(name, tmp_path):
    level = read_level(require_shared_path(f"content/levels/tiled/{name}"))
    path = tmp_path / "nested" / f"copy{level.suffix}"
    level.write_grid(path, level.grid)
    copy = read_level(path)
    for gids in (level.gids, copy.gids):
        values = np.count_nonzero(gids), np.count_nonzero(gids >> 28), (gids & 0x0FFFFFFF).sum()
        assert values == PUBLIC_MAPS[name]
    assert (copy.grid, copy.origin, copy.grid.layer_names) == (
        level.grid,
        level.origin,
        level.grid.layer_names,
    )


@pytest.mark.extended
@pytest.mark.parametrize("name", PUBLIC_MAPS)
def test_tiled_renders_a_public_map_and_its_copy_alike(name, tmp_path):
    path = require_shared_path(f"content/levels/tiled/{name}")
    level = read_level(path)
    level.write_grid(tmp_path / path.name, level.grid)
    expected = render_with_tiled(path, tmp_path / "original.png")
    assert np.array_equal(render_with_tiled(tmp_path / path.name, tmp_path / "copy.png"), expected)


@given(
    st.sampled_from([".tmx", ".tmj"]),
    st.sampled_from(CODECS),
    st.none() | st.tuples(st.integers(-40, 40), st.integers(-40, 40)),
    arrays(
        np.uint32,
        array_shapes(min_dims=2, max_dims=2, max_side=20),
        elements=st.sampled_from([0, *FLIPPED_GIDS[0].tolist()]),
    ),
)
def test_every_encoding_survives_a_round_trip(tmp_path_factory, suffix, codec, origin, gids):
    directory = tmp_path_factory.getbasetemp() / "encodings"
    level = read_level(write_map(directory / f"map{suffix}", {"Ground": gids}, *codec, origin))
    level.write_grid(directory / "output" / f"copy{suffix}", level.grid)
    copy = read_level(directory / "output" / f"copy{suffix}")
    assert np.array_equal(level.gids, [gids]) and np.array_equal(copy.gids, [gids])
    assert copy.origin == (origin or (0, 0))
    assert codec[1] in (directory / "output" / f"copy{suffix}").read_text()


@pytest.mark.parametrize("suffix", [".tmx", ".tmj"])
def test_preview_equals_tileds_rendering_of_every_flip(tmp_path, suffix):
    level = read_level(write_map(tmp_path / f"map{suffix}", {"Ground": FLIPPED_GIDS}, "base64", "zlib"))
    assert level.grid.get_rows()[0][:5] == [
        "terrain:0",
        "terrain:1~d",
        "terrain:2~v",
        "terrain:3~vd",
        "terrain:4~h",
    ]
    level.write_grid(tmp_path / "output" / f"copy{suffix}", level.grid)
    expected = render_with_tiled(tmp_path / "output" / f"copy{suffix}", tmp_path / "expected.png")
    assert np.array_equal(level.render_grid(level.grid), expected[..., :3])


@pytest.mark.parametrize("render_order", ["right-down", "right-up", "left-down", "left-up"])
def test_overlapping_tiles_are_drawn_in_tileds_order(tmp_path, render_order):
    path = write_map(tmp_path / "map.tmx", {"Ground": np.arange(12).reshape(3, 4) % 7 + 1})
    attributes = f'tilewidth="6" tileheight="6" renderorder="{render_order}"'
    path.write_text(path.read_text().replace('tilewidth="8" tileheight="8"', attributes))
    level = read_level(path)
    expected = render_with_tiled(path, tmp_path / "expected.png")
    assert np.array_equal(level.render_grid(level.grid), expected[-18:, :24, :3])


def test_oblique_map_shifts_each_row(tmp_path):
    path = write_map(tmp_path / "map.tmx", {"Ground": [[1, 2], [3, 4]]})
    level = read_level(path)
    rows = np.asarray(level.render_grid(level.grid))
    path.write_text(path.read_text().replace('"orthogonal"', '"oblique" skewx="-3"'))
    preview = np.asarray(read_level(path).render_grid(level.grid))
    assert np.array_equal(preview[:8, 3:19], rows[:8]) and np.array_equal(preview[8:, :16], rows[8:])


@pytest.mark.parametrize(
    ("suffix", "old", "new"),
    [
        (
            ".tmx",
            "<tileset",
            '<properties><property name="music" type="list"><item type="file" value="day.ogg"/></property>'
            "</properties><tileset",
        ),
        (
            ".tmj",
            '"layers"',
            '"properties": [{"name": "music", "type": "list", '
            '"value": [{"type": "file", "value": "day.ogg"}]}], "layers"',
        ),
    ],
)
def test_paths_in_list_properties_still_resolve(tmp_path, suffix, old, new):
    path = write_map(tmp_path / f"map{suffix}", {"Ground": [[1]]})
    path.write_text(path.read_text().replace(old, new))
    level = read_level(path)
    level.write_grid(tmp_path / "output" / path.name, level.grid)
    assert '"../day.ogg"' in (tmp_path / "output" / path.name).read_text()


@pytest.mark.parametrize("suffix", [".tmx", ".tmj"])
def test_template_has_the_tilesets_of_all_maps_and_no_objects(tmp_path, suffix):
    levels = [
        read_level(write_map(tmp_path / name / f"map{suffix}", {"Ground": [[1, 2]]}, tileset=name))
        for name in ("town", "cave")
    ]
    grid = Grid(np.array([[["cave:1", "town:0~h", ""]]], dtype=object), ("Ground",))
    parse_template(format_template(levels)).write_grid(tmp_path / f"new{suffix}", grid)
    result = read_level(tmp_path / f"new{suffix}")
    assert result.grid == grid and result.object_layer_names == ["Spawns"]
    assert "hero" not in (tmp_path / f"new{suffix}").read_text()


def test_template_with_a_moved_tileset_suggests_the_option(tmp_path):
    template = format_template([read_level(write_map(tmp_path / "map.tmx", {"Ground": [[1]]}))])
    (tmp_path / "terrain.tsx").unlink()
    with pytest.raises(NotFoundError, match=r"terrain.tsx is missing.*--template"):
        parse_template(template)


@pytest.mark.parametrize(
    ("old", "new", "error_type", "message"),
    [
        ("terrain.tsx", "gone.tsx", NotFoundError, r"line 2: the tileset .*gone.tsx is missing"),
        (
            "1,2,3,4",
            "1,2,99,4",
            InvalidInputError,
            r"line 3, in 'Ground': the tile at x=0, y=1 has the GID 99",
        ),
        ("1,2,3,4", "1,2,3", InvalidInputError, r"line 3, in 'Ground': the size is 2x2"),
        ("1,2,3,4", "1,2,3,-4", InvalidInputError, r"line 3, in 'Ground': the tile data is damaged"),
        ('"csv"', '"base64" compression="lzma"', InvalidInputError, r"line 3.*'lzma' is not supported"),
        ("orthogonal", "spherical", InvalidInputError, r"line 1: the orientation 'spherical'"),
        ('l" width="2"', 'l" width="9999999"', LimitExceededError, r"cell count"),
        ("<map", '<!DOCTYPE map [<!ENTITY name "text">]><map', InvalidInputError, r"declares XML entities"),
        ("</map>", "", InvalidInputError, r"not valid XML"),
    ],
)
def test_bad_map_is_named_with_its_position(tmp_path, old, new, error_type, message):
    path = write_map(tmp_path / "map.tmx", {"Ground": [[1, 2], [3, 4]]})
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(error_type, match=message) as error_info:
        _ = read_level(path).grid
    assert str(path) in str(error_info.value)


@pytest.mark.parametrize("compression", ["zlib", "gzip", "zstd"])
def test_decompression_stops_at_the_layer_size(tmp_path, compression):
    path = write_map(tmp_path / "map.tmx", {"Ground": [[1, 2]]}, "base64", "zlib")
    original = base64.b64encode(zlib.compress(np.array([1, 2], "<u4").tobytes())).decode()
    oversized = base64.b64encode(COMPRESSORS[compression](bytes(2**22))).decode()
    path.write_text(path.read_text().replace("zlib", compression).replace(original, oversized))
    with pytest.raises(InvalidInputError, match="2 cells, but the data has more"):
        _ = read_level(path).grid
