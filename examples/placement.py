"""Train on half of a generated island, then populate the other half frame by frame, as a game would.

Run `python examples/placement.py`.
"""

import tempfile

import playsmith
from playsmith.placement import Camera, Region, Scene, build_dataset
from playsmith.placement.island import design_island, generate_island
from playsmith_panda3d import World, record_scene

terrain = generate_island(size=512)
west = Region(origin_x=0, origin_z=0, cell_size=256, cells=[[True, False], [True, False]])
scene = Scene(terrain, design_island(terrain, west))

with playsmith.Client(start_server=True) as client, tempfile.TemporaryDirectory() as recording:
    record_scene(client, scene, recording, west)
    model = client.placement.train_model("example-placement", build_dataset([recording])).model

    world = World(scene)  # Your engine goes here.
    with client.placement.open_stream(
        model, objects=scene.objects, finished_regions=[west], water_level=terrain.water_level
    ) as stream:
        for z in range(0, 512, 32):
            frame = world.capture_frame(Camera.create_top_down((384, 200, z), 256), stream.frame_spec)
            placements = stream.predict_placements(frame)
            for placement, spawned in zip(placements, world.spawn_objects(placements), strict=True):
                if spawned:
                    stream.accept_placement(placement.id, spawned.position)
                else:
                    stream.reject_placement(placement.id)
            print(f"z = {z} m: {len(placements)} placements")
print(f"The scene grew from {len(scene.objects)} to {len(world.objects)} objects.")
