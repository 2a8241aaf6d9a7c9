"""Trains on scripted platformer levels, generates playable ones, and fills a hole in one.

Run `python examples/levels.py`. With your own game, pass its files to `build_dataset`.
"""

import random
import tempfile
from pathlib import Path

import playsmith
from playsmith.levels import Grid, build_dataset

CONSTRAINTS = {
    "training_adjacencies": True,
    "counts": [{"tiles": "P", "exactly": 1}, {"tiles": "G", "min": 3}],
    "reachability": [{"start": "P", "goal": "G", "solid": list("X<>[]"), "gravity": True, "ladders": "H"}],
}


def create_level(seed: int, width: int = 24, height: int = 12) -> Grid:
    """Script a level: floors (X) joined by ladders (H), with a pipe, gold (G) and the player (P)."""
    generator = random.Random(seed)
    rows = [["."] * width for _ in range(height - 1)] + [["X"] * width]
    for floor in range(height - 5, 1, -4):
        left, length = generator.randrange(width - 12), generator.randint(7, 12)
        rows[floor][left : left + length] = "X" * length
        ladder, y = left + generator.randrange(length), floor
        while y == floor or rows[y][ladder] == ".":
            rows[y][ladder], y = "H", y + 1
    x = generator.choice([x for x in range(width - 1) if rows[-2][x] == rows[-2][x + 1] == "."])
    rows[-3][x : x + 2], rows[-2][x : x + 2] = "<>", "[]"
    ledges = [(y, x) for y in range(height - 1) for x in range(width) if rows[y][x] + rows[y + 1][x] == ".X"]
    for tile, (y, x) in zip("PGGGG", generator.sample(ledges, 5), strict=True):
        rows[y][x] = tile
    return Grid.from_rows(rows)


def run_example(output_directory: Path, max_minutes: float = 1) -> None:
    with playsmith.Client(start_server=True) as client:
        dataset = build_dataset(create_level(seed) for seed in range(40))
        model = client.levels.train_model("example-levels", dataset, max_minutes=max_minutes).model

        grids = client.levels.generate_grids(model, 3, size=(40, 12), constraints=CONSTRAINTS, seed=1)
        grids.append(client.levels.complete_grid(model, create_level(99).mask_region(8, 4, 8, 8), seed=1))

        template = client.levels.get_template(model)
        for index, grid in enumerate(grids):
            print(grid, end="\n\n")
            template.write_grid(output_directory / f"level-{index}.txt", grid)
            template.render_grid(grid).save(output_directory / f"level-{index}.png")
    print(f"Wrote the levels and their images to {output_directory}.")


if __name__ == "__main__":
    run_example(Path(tempfile.mkdtemp(prefix="playsmith-")))
