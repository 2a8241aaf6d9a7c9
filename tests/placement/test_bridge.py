import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from panda3d import core

from playsmith.placement import Camera, Scene, SceneObject, read_recording
from playsmith.placement.aim import compute_aim_point
from playsmith.placement.objects import select_objects
from playsmith.placement.region import Region
from playsmith.placement.terrain import Terrain
from playsmith.v1.placement_pb2 import FRAME_KIND_TERRAIN, FRAME_KIND_VIEW, FrameSpec
from playsmith_panda3d import World, record_walkthrough
from playsmith_panda3d.raycast import compute_depth_map

RED, GREEN, BLUE, GREY = (200, 0, 0), (0, 200, 0), (0, 0, 200), (100, 100, 100)
# Row 0 is the low-z half.
QUADRANT_COLORS = np.uint8([[RED, GREEN], [BLUE, GREY]]).repeat(16, axis=0).repeat(16, axis=1)
PLAIN = Terrain(128, np.full((33, 33), 5, np.float32), QUADRANT_COLORS)
VIEW_SPEC = FrameSpec(kind=FRAME_KIND_VIEW, width=64, height=64)


@pytest.fixture(scope="module")
def plain_world():
    return World(Scene(PLAIN, []))


def test_top_down_frame_has_z_at_the_top_and_x_to_the_right(plain_world):
    frame = plain_world.capture_frame(
        Camera.create_top_down((64, 50, 64), 128), FrameSpec(width=32, height=32)
    )
    assert np.allclose(frame.image[8::16, 8::16], [[BLUE, GREY], [RED, GREEN]], atol=6)
    assert np.allclose(frame.depth, 45)


def test_terrain_frame_has_the_exact_colours_of_hilly_ground():
    random = np.random.default_rng(0)
    terrain = Terrain(
        128,
        random.uniform(0, 20, (33, 33)).astype(np.float32),
        random.integers(256, size=(32, 32, 3), dtype=np.uint8),
    )
    camera, frame_spec = Camera.create_top_down((64, 50, 64), 128), FrameSpec(width=64, height=64)
    image = World(Scene(terrain, [])).capture_frame(camera, frame_spec).image
    expected_image = terrain.colors[::-1].repeat(2, axis=0).repeat(2, axis=1)
    assert np.mean(np.isclose(image, expected_image, atol=2)) > 0.97


@given(st.floats(-math.pi, math.pi), st.floats(0.4, 1.5))
def test_pixels_show_the_ground_that_their_depth_locates(plain_world, yaw, pitch):
    camera = Camera.create_perspective((60, 25, 66), yaw, pitch)
    frame = plain_world.capture_frame(camera, FrameSpec(width=64, height=48))
    origins, directions = camera.compute_rays(16, 12)
    x, y, z = (origins + directions * frame.depth)[:, np.isfinite(frame.depth)]
    assert np.allclose(y, 5, atol=0.01)
    is_clear = (np.abs(np.abs(x - 64) - 32) < 22) & (np.abs(np.abs(z - 64) - 32) < 22)
    expected_colors = QUADRANT_COLORS[(z // 4).astype(int), (x // 4).astype(int)]
    colors = frame.image[2::4, 2::4][np.isfinite(frame.depth)]
    assert is_clear.any()
    assert np.allclose(colors[is_clear], expected_colors[is_clear], atol=12)


def test_depth_lies_on_hilly_ground(island):
    camera = Camera.create_perspective((200, 45, 200), 0.7, 0.35)
    depth = compute_depth_map(island.terrain, camera, 32, 24)
    origins, directions = camera.compute_rays(32, 24)
    x, y, z = (origins + directions * depth)[:, np.isfinite(depth)]
    assert len(x) > 400
    assert np.quantile(np.abs(y - island.terrain.sample_heights(x, z)), 0.99) < 0.1


def test_aim_point_is_the_ground_at_the_centre(plain_world):
    camera = Camera.create_perspective((20, 15, 30), math.pi / 2, math.pi / 4)
    for size in ((1, 1), (8, 6)):
        assert compute_aim_point(camera, compute_depth_map(PLAIN, camera, *size)) == pytest.approx(
            (30, 5, 30), abs=0.01
        )
    skyward = Camera.create_perspective((20, 15, 30), 0, -0.1)
    assert compute_aim_point(skyward, plain_world.capture_frame(skyward, VIEW_SPEC).depth) is None


def test_only_view_frames_show_objects_until_they_are_removed():
    world, camera = World(Scene(PLAIN, [])), Camera.create_perspective((64, 9, 20), 0, 0.1)
    terrain_spec = FrameSpec(width=64, height=64)
    empty_image, terrain_image = (
        world.capture_frame(camera, spec).image for spec in (VIEW_SPEC, terrain_spec)
    )
    objects = [SceneObject("pine", (70, 5, 40 + index)) for index in range(20)]
    for item in objects:
        world.add_objects([item])
        image = world.capture_frame(camera, VIEW_SPEC).image
    # The order of drawing decides a few pixels.
    assert np.mean(image == World(Scene(PLAIN, objects)).capture_frame(camera, VIEW_SPEC).image) > 0.99
    assert np.nonzero((image != empty_image).any(axis=2))[1].min() > 32
    assert np.array_equal(world.capture_frame(camera, terrain_spec).image, terrain_image)
    world.remove_objects(objects)
    assert np.array_equal(world.capture_frame(camera, VIEW_SPEC).image, empty_image)


def test_capturing_frames_does_not_accumulate_states(plain_world):
    state_count = core.TransformState.get_num_states()
    for x in range(100):
        plain_world.capture_frame(Camera.create_top_down((x, 50, 64), 16), FrameSpec(width=8, height=8))
    assert core.TransformState.get_num_states() < state_count + 50


def test_walkthrough_places_the_regions_objects_from_nearby(island, tmp_path):
    region = Region.create_square(128, 192, 64)
    placed = record_walkthrough(island, tmp_path, region, terrain_only=True)
    assert len(placed) > 10
    assert set(placed) == set(select_objects(island.objects, region))
    recording = read_recording(tmp_path)
    assert not recording.finished_regions
    assert {frame.kind for frame in recording.frames} == {FRAME_KIND_TERRAIN}
    for object_id, item in recording.objects.items():
        frame = recording.frames[recording.placement_frames[object_id]]
        assert frame.camera.position[1] - frame.ground_height == pytest.approx(1.8)
        assert math.dist(frame.camera.position[::2], item.position[::2]) < 50
