"""Walk across an empty island in Panda3D while a model populates the ground ahead, and save a GIF.

Run `python examples/panda3d_walk.py`.
"""

import math
import tempfile
from pathlib import Path

import playsmith
from playsmith.placement import Camera, Scene, build_dataset
from playsmith.placement.island import design_island, generate_island
from playsmith_panda3d import World, record_scene
from playsmith_panda3d.previews import render_image

FRAME_COUNT = 30


def train_model(client: playsmith.Client) -> str:
    """Learn from another island, which a script has finished."""
    terrain = generate_island(size=320, seed=1)
    region = terrain.compute_playable_region()
    with tempfile.TemporaryDirectory() as recording:
        record_scene(client, Scene(terrain, design_island(terrain, region)), recording, region)
        return client.placement.train_model("example-panda3d", build_dataset([recording])).model


terrain = generate_island(size=384, seed=7)
world, images = World(Scene(terrain, [])), []
with (
    playsmith.Client(start_server=True) as client,
    client.placement.open_stream(train_model(client), water_level=terrain.water_level) as stream,
):
    for index in range(FRAME_COUNT):
        x = terrain.size * (0.25 + 0.4 * index / FRAME_COUNT)
        camera = world.lift_camera(Camera.create_perspective((x, 30, terrain.size / 2), math.pi / 2, 0.45))
        placements = stream.predict_placements(world.capture_frame(camera, stream.frame_spec))
        for placement, scene_object in zip(placements, world.spawn_objects(placements), strict=True):
            if scene_object:
                stream.accept_placement(placement.id, scene_object.position)
            else:
                stream.reject_placement(placement.id)
        images.append(render_image(world, camera, (480, 270)))

path = Path(tempfile.mkdtemp(prefix="playsmith-"), "walk.gif")
images[0].save(path, save_all=True, append_images=images[1:], duration=150, loop=0)
print(f"Placed {len(world.objects):,} objects, and wrote {path}.")
