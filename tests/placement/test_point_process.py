"""What the default model learns from a scripted designer."""

import dataclasses

import numpy as np
import pytest
from scipy.spatial import KDTree

from playsmith.placement import Region, Scene, SceneObject, build_dataset
from playsmith.placement.island import WATER_LEVEL, design_island
from playsmith.placement.objects import get_ground_positions
from playsmith.placement.terrain import Terrain
from playsmith_panda3d import populate_scene, record_walkthrough
from tests.placement.scenes import EAST, ISLAND_SIZE, WEST, train_on_scene


def get_positions(objects, *assets):
    return get_ground_positions(item for item in objects if item.asset in assets)


def find_broken_rules(terrain, objects):
    """Return the rules of the scripted designer that a layout does not follow."""

    def measure_ground(*assets):
        x, z = get_positions(objects, *assets).T
        heights = [
            terrain.sample_heights(x + dx, z + dz) for dx, dz in ((0, 0), (2, 0), (-2, 0), (0, 2), (0, -2))
        ]
        return heights[0] - WATER_LEVEL, np.hypot(heights[1] - heights[2], heights[3] - heights[4]) / 4

    trees = get_positions(objects, "oak", "pine")
    rules = {
        "no trees in the water": measure_ground("oak", "pine")[0].min() > 0,
        "rocks on the slopes": np.mean(measure_ground("boulder")[1] > 0.4) > 0.8,
        "reeds at the shore": np.mean(np.abs(measure_ground("reed")[0]) < 1.2) > 0.8,
        "pines above oaks": np.median(measure_ground("pine")[0]) > np.median(measure_ground("oak")[0]) + 5,
        "trees keep their distance": np.mean(KDTree(trees).query(trees, 2)[0][:, 1] < 3) < 0.05,
    }
    return {rule for rule, is_followed in rules.items() if not is_followed}


@pytest.fixture(scope="module")
def designed_east(island):
    return design_island(island.terrain, EAST, seed=4)


@pytest.fixture(scope="module")
def generated_east(client, island, island_model):
    return populate_scene(client, island_model, island, EAST, seed=1)


def test_model_follows_the_designers_rules_on_new_terrain(island, designed_east, generated_east):
    assert not find_broken_rules(island.terrain, designed_east)
    assert not find_broken_rules(island.terrain, generated_east)
    assert len(generated_east) == pytest.approx(len(designed_east), rel=0.25)
    assert EAST.contains(*get_ground_positions(generated_east).T).all()
    scales = [item.scale for item in generated_east if item.asset == "boulder"]
    assert 0.7 <= min(scales) < 1 < 1.5 < max(scales) <= 1.9


def test_uniform_scatter_breaks_every_rule(island, designed_east):
    random = np.random.default_rng(0)
    points = random.uniform((ISLAND_SIZE / 2, 0, 0), ISLAND_SIZE, (len(designed_east) * 4, 3))
    scattered = [
        SceneObject(item.asset, point) for item, point in zip(designed_east * 4, points, strict=True)
    ]
    assert len(find_broken_rules(island.terrain, scattered)) == 5


def test_seed_repeats_and_another_seed_differs(client, island, island_model, generated_east):
    assert populate_scene(client, island_model, island, EAST, seed=1) == generated_east
    other = get_ground_positions(populate_scene(client, island_model, island, EAST, seed=2))
    assert np.mean(KDTree(get_ground_positions(generated_east)).query(other)[0] < 0.5) < 0.15


def test_many_agents_place_what_one_does(client, island, island_model, generated_east):
    objects = populate_scene(client, island_model, island, EAST, seed=1, agent_count=5)
    assert len(objects) == pytest.approx(len(generated_east), rel=0.1)
    assert not find_broken_rules(island.terrain, objects)


def test_unpainted_terrain_is_populated_by_its_shape(client, island, island_model, generated_east):
    terrain = dataclasses.replace(island.terrain, colors=np.full_like(island.terrain.colors, (140, 172, 84)))
    objects = populate_scene(client, island_model, Scene(terrain, []), EAST)
    assert len(get_positions(objects, "oak", "pine")) > len(get_positions(generated_east, "oak", "pine")) / 2
    assert not find_broken_rules(terrain, objects) - {"trees keep their distance"}


def test_shades_of_one_hue_count_as_paint(client):
    random = np.random.default_rng(0)
    is_dark = random.random((16, 16)).repeat(4, axis=0).repeat(4, axis=1) < 0.3
    colors = np.where(is_dark[..., None], (150, 120, 75), (220, 176, 110)).astype(np.uint8)
    terrain = Terrain(256, np.full((65, 65), 5, np.float32), colors)
    dark_ground, points = Region(0, 0, 4, is_dark), random.uniform(0, 256, (2000, 2))
    objects = [SceneObject("cactus", (x, 5, z)) for x, z in points[dark_ground.contains(*points.T)]]
    model = train_on_scene(
        client, "desert", Scene(terrain, objects), Region.create_square(0, 0, 256), max_minutes=0.001
    ).model
    generated = populate_scene(client, model, Scene(terrain, []))
    assert dark_ground.contains(*get_ground_positions(generated).T).mean() > 0.9


def test_new_objects_keep_the_designers_distance_to_existing_ones(
    client, island, island_model, generated_east
):
    trees = [item for item in generated_east if item.asset in ("oak", "pine")][::2]
    objects = populate_scene(client, island_model, Scene(island.terrain, trees), EAST, seed=2)
    distances = KDTree(get_ground_positions(trees)).query(get_positions(objects, "oak", "pine"))[0]
    assert np.mean(distances < 1.5) < 0.03


def test_first_person_recording_without_a_finished_region(client, island, designed_east, tmp_path):
    record_walkthrough(island, tmp_path, WEST, terrain_only=True)
    model = client.placement.train_model("walkthrough", build_dataset([tmp_path])).model
    objects = populate_scene(client, model, island, EAST)
    assert not find_broken_rules(island.terrain, objects)
    # The camera also saw the empty east half, which must not thin the forests.
    expected_count = len(get_positions(designed_east, "oak", "pine"))
    assert len(get_positions(objects, "oak", "pine")) == pytest.approx(expected_count, rel=0.3)


def test_base_model_gains_assets_and_keeps_its_own(client, island, island_model, designed_east):
    renamed = [
        dataclasses.replace(item, asset="birch") if item.asset == "oak" else item for item in designed_east
    ]
    with client.placement.open_stream(island_model) as stream:
        job = train_on_scene(
            client, "continued-island", Scene(island.terrain, renamed), EAST, base_model=island_model
        )
        assert "birch" not in stream.categories
    objects = populate_scene(client, job.model, Scene(island.terrain, []))
    assert min(len(get_positions(objects, asset)) for asset in ("oak", "birch", "pine")) > 10


def test_flat_scene_without_categories_at_a_fine_scale(client):
    """Pens are copied whole, and crates keep their density, offset and count on featureless ground."""
    random = np.random.default_rng(0)
    terrain = Terrain(64, np.full((65, 65), 5, np.float32), np.full((64, 64, 3), 128, np.uint8))
    objects = [
        SceneObject("crate", (x, 4.9, z), height_offset=-0.1) for x, z in random.uniform(0, 64, (1500, 2))
    ]
    for x, z in np.indices((5, 5)).reshape(2, -1).T * 12 + 8:
        # A square of eight panels, each of which faces along its side.
        for yaw in np.arange(4) * np.pi / 2:
            forward = np.array([np.sin(yaw), 0, np.cos(yaw)])
            side = np.array([x, 5, z]) + 1.5 * np.array([forward[2], 0, -forward[0]])
            objects += [SceneObject("panel", side + step * forward, yaw) for step in (-0.5, 0.5)]
    model = train_on_scene(client, "yard", Scene(terrain, objects), Region.create_square(0, 0, 64)).model

    generated = populate_scene(client, model, Scene(terrain, []))
    crates = [item for item in generated if item.asset == "crate"]
    assert len(crates) == pytest.approx(1500, rel=0.15)
    assert [item.position[1] for item in crates] == pytest.approx([4.9] * len(crates))
    panels = get_positions(generated, "panel")
    assert len(panels) >= 80
    assert np.mean(np.isclose(KDTree(panels).query(panels, 2)[0][:, 1], 1, atol=0.01)) > 0.9


def test_tilt_is_learnt_per_asset(client, island):
    def tilt_to_ground(item):
        x, _, z = item.position
        west, east, south, north = island.terrain.sample_heights(
            np.add(x, [-2, 2, 0, 0]), np.add(z, [0, 0, -2, 2])
        )
        return dataclasses.replace(item, up=(west - east, 4, south - north))

    objects = [tilt_to_ground(item) if item.asset == "boulder" else item for item in island.objects]
    model = train_on_scene(client, "tilted", Scene(island.terrain, objects), WEST, max_minutes=0.001).model
    generated = populate_scene(client, model, island, EAST)
    assert {item.asset for item in generated if item.up} == {"boulder"}
    errors = [np.subtract(item.up, np.divide(tilt_to_ground(item).up, 4)) for item in generated if item.up]
    assert np.median(np.linalg.norm(errors, axis=1)) < 0.2
