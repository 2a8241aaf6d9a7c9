"""`playsmith demo`."""

from pathlib import Path
from typing import Annotated

import typer

from playsmith_cli import options, placement
from playsmith_cli.reports import report_training
from playsmith_cli.terminal import show_progress

_MODEL_NAME = "demo-island"
_SCENE_FILE_NAMES = ("map.json", "height.png", "ground.png", "placements.csv")


def run_demo(
    output: Annotated[Path, typer.Option(help="The directory to write to.")] = Path("playsmith-demo"),
    seed: options.Seed = 0,
    force: options.Force = False,
    connection_file: options.ConnectionFile = None,
) -> None:
    """Learn from the west half of a generated island, and populate the east half."""
    import numpy as np

    from playsmith.images import write_png
    from playsmith.placement import Region, Scene, write_scene
    from playsmith.placement.island import design_island, generate_island
    from playsmith_panda3d import populate_scene

    scene_directory, objects_path = output / "island", output / "new.csv"
    west_path, east_path = output / "west.png", output / "east.png"
    scene_paths = (scene_directory / name for name in _SCENE_FILE_NAMES)
    preview_paths = placement.get_preview_paths(objects_path).values()
    options.check_outputs(objects_path, west_path, east_path, *scene_paths, *preview_paths, force=force)

    terrain = generate_island(seed=seed)
    is_west = np.array([[True, False], [True, False]])
    designed_objects = design_island(terrain, Region(0, 0, terrain.size / 2, is_west), seed)
    write_scene(scene_directory, Scene(terrain, designed_objects))
    for path, cells in ((west_path, is_west), (east_path, ~is_west)):
        write_png(path, np.kron(cells, np.full((160, 160), 255)).astype(np.uint8))
    print(
        f"A scripted designer placed {len(designed_objects):,} objects on the west half of {scene_directory}."
    )

    with options.connect_client(connection_file) as client:
        with show_progress() as on_progress:
            dataset = placement.build_training_dataset(client, [scene_directory], west_path, on_progress)
            job = client.placement.train_model(_MODEL_NAME, dataset, seed=seed, on_progress=on_progress)
        report_training(job)
        with show_progress() as on_progress:
            scene, east = placement.read_masked_scene(scene_directory, east_path)
            new_objects = populate_scene(client, job.model, scene, east, seed=seed, on_progress=on_progress)
            placement.write_results(objects_path, scene, new_objects, on_progress)
    placement.print_results(objects_path, new_objects)
    print("For another result, run:")
    print(
        f"  playsmith placement populate {_MODEL_NAME} {scene_directory} --mask {east_path}",
        f"--seed {seed + 1} --output {output / 'other.csv'}",
    )
    print("To try the model in a browser, run `make playground` or `playsmith playground`.")
