"""Trains on one part of each real map, populates the other, and compares the result with the designer's.

The maps are by the designers of 0 A.D. (Wildfire Games, CC BY-SA 3.0). The test maps tune nothing.
"""

import argparse
import dataclasses
import itertools
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import playsmith
from benchmarks.harness import SHARED_DIRECTORY, run_server, use_temporary_home
from benchmarks.placement_scores import score_objects, split_objects
from playsmith.placement import Region, Scene, SceneObject, build_dataset, read_scene
from playsmith.v1.placement_pb2 import TrainingOptions
from playsmith_panda3d import populate_scene, record_scene, record_walkthrough

MAPS_DIRECTORY = SHARED_DIRECTORY / "placement" / "maps"
TUNING_MAPS = (
    "acropolis_bay_2p",
    "alpine_valleys_2p",
    "arcadia",
    "gallic_fields_3p",
    "lorraine_plain_2p",
    "median_oasis_4p",
    "mediterranean_cove_2p",
    "zagros_mountains_2p",
)
UNPAINTED_COLOR = (120, 130, 90)

Results = Iterator[tuple[str, dict[str, float]]]


def create_white_region(scene: Scene) -> Region:
    """Return the white squares of a 64 m checkerboard."""
    grid = scene.terrain.compute_playable_region()
    x, z = grid.compute_cell_centers()
    return grid.replace_cells((x // 64 + z // 64) % 2 == 1)


def create_right_region(scene: Scene) -> Region:
    grid = scene.terrain.compute_playable_region()
    x, z = grid.compute_cell_centers()
    return grid.replace_cells(x + 0 * z >= scene.terrain.size / 2)


def hide_objects(scene: Scene, region: Region) -> Scene:
    return Scene(scene.terrain, split_objects(scene, scene.objects, region)[1])


def remove_paint(scene: Scene, cells: np.ndarray) -> Scene:
    colors = np.where(cells[..., None], UNPAINTED_COLOR, scene.terrain.colors).astype(np.uint8)
    return Scene(dataclasses.replace(scene.terrain, colors=colors), scene.objects)


def scale_objects(objects: list[SceneObject], factor: float) -> list[SceneObject]:
    return [dataclasses.replace(item, position=np.multiply(item.position, factor)) for item in objects]


def train_model(client: playsmith.Client, scene: Scene, hidden: Region, first_person: bool = False) -> str:
    known = scene.terrain.compute_playable_region().subtract(hidden)
    with tempfile.TemporaryDirectory() as directory:
        if first_person:
            record_walkthrough(scene, directory, known, terrain_only=True)
            with playsmith.placement.RecordingWriter(directory) as writer:
                writer.add_finished_region(known)
        else:
            record_scene(client, scene, directory, known)
        options = TrainingOptions(skip_camera_paths=True)
        return client.placement.train_model("map", build_dataset([directory]), options=options).model


def populate_region(client: playsmith.Client, model: str, scene: Scene, hidden: Region) -> list[SceneObject]:
    return populate_scene(client, model, scene, scene.terrain.compute_playable_region().intersect(hidden))


def measure_checkerboard(client: playsmith.Client, scene: Scene) -> Results:
    white = create_white_region(scene)
    shown = hide_objects(scene, white)
    model = train_model(client, shown, white)
    for case, item in (("checkerboard", shown), ("new squares unpainted", remove_paint(shown, white.cells))):
        yield case, score_objects(scene, populate_region(client, model, item, white), white)


def measure_unpainted(client: playsmith.Client, scene: Scene) -> Results:
    white = create_white_region(scene)
    shown = remove_paint(hide_objects(scene, white), np.ones_like(white.cells))
    objects = populate_region(client, train_model(client, shown, white), shown, white)
    yield "all squares unpainted", score_objects(scene, objects, white)


def measure_halves(client: playsmith.Client, scene: Scene) -> Results:
    right = create_right_region(scene)
    painted = hide_objects(scene, right)
    model = train_model(client, painted, right)
    for case, shown in (
        ("left to right", painted),
        ("right half unpainted", remove_paint(painted, right.cells)),
    ):
        yield case, score_objects(scene, populate_region(client, model, shown, right), right)


def measure_first_person(client: playsmith.Client, scene: Scene) -> Results:
    white = create_white_region(scene)
    shown = hide_objects(scene, white)
    model = train_model(client, shown, white, first_person=True)
    yield "first person", score_objects(scene, populate_region(client, model, shown, white), white)


def measure_tenth_scale(client: playsmith.Client, scene: Scene) -> Results:
    white, terrain = create_white_region(scene), scene.terrain
    water_level = terrain.water_level and terrain.water_level / 10
    terrain = dataclasses.replace(
        terrain, size=terrain.size / 10, heights=terrain.heights / 10, water_level=water_level
    )
    shown = Scene(terrain, scale_objects(hide_objects(scene, white).objects, 0.1))
    hidden = Region(0, 0, white.cell_size / 10, white.cells)
    objects = populate_region(client, train_model(client, shown, hidden), shown, hidden)
    yield "tenth scale", score_objects(scene, scale_objects(objects, 10), white)


CASES = {
    "checkerboard": measure_checkerboard,
    "unpainted": measure_unpainted,
    "halves": measure_halves,
    "first-person": measure_first_person,
    "scale": measure_tenth_scale,
}


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=f"any of: {', '.join(CASES)}")
    parser.add_argument("--tuning", action="store_true", help="use the eight tuning maps, not the test maps")
    parser.add_argument("--maps", nargs="+", help="use only these maps")
    parser.add_argument("--results", type=Path, help="a JSON Lines file to continue, which runs may share")
    arguments = parser.parse_args()
    names = arguments.maps or sorted(
        path.name for path in MAPS_DIRECTORY.iterdir() if (path.name in TUNING_MAPS) == arguments.tuning
    )
    with use_temporary_home() as directory, run_server(), playsmith.Client() as client:
        results_path = arguments.results or directory / "results.jsonl"
        results_path.touch()
        for name, case in itertools.product(names, arguments.cases):
            if any((row["map"], row["case"]) == (name, case) for row in read_results(results_path)):
                continue
            for label, scores in list(CASES[case](client, read_scene(MAPS_DIRECTORY / name))):
                with results_path.open("a") as file:
                    print(
                        json.dumps({"map": name, "case": case, "label": label, "scores": scores}), file=file
                    )
                print(f"{name:26} {label:22}", *(f"{value:.3f}" for value in scores.values()), flush=True)
        print_summary(read_results(results_path))


def read_results(path: Path) -> list[dict[str, Any]]:
    return list(map(json.loads, path.read_text().splitlines()))


def print_summary(results: list[dict[str, Any]]) -> None:
    for label in dict.fromkeys(row["label"] for row in results):
        rows = {row["map"]: row["scores"] for row in results if row["label"] == label}.values()
        print(f"\n{label}: mean and standard error over {len(rows)} maps")
        for key in next(iter(rows)):
            values = np.array([row[key] for row in rows])
            print(f"  {key}: {values.mean():.3f} ± {values.std() / max(len(values) - 1, 1) ** 0.5:.3f}")


if __name__ == "__main__":
    run_benchmark()
