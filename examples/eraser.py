"""Trains on scripted pairs of frames, and erases the mobs of a new one.

Run `python examples/eraser.py`. With your own game, pass its with/ and without/ frames to `build_dataset`.
"""

import tempfile
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageDraw

import playsmith

SIZE = 64


def draw_frame(seed: int, has_mobs: bool = True) -> PIL.Image.Image:
    """Script a meadow. Its cloud drifts between the frame without mobs and the frame with them."""
    random = np.random.default_rng(seed)
    pixels = random.integers((50, 110, 30), (110, 170, 80)) + random.integers(-14, 15, (SIZE, SIZE, 1))
    pixels[: random.integers(22, 32)] = (140, 180, 250)
    image = PIL.Image.fromarray(pixels.astype(np.uint8))
    draw = PIL.ImageDraw.Draw(image, "RGBA")
    left, top = random.integers(0, (44, 10)) + 2 * has_mobs
    draw.rectangle((left, top, left + 18, top + 5), "white")
    for x, y in random.integers((8, 40), (56, 58), (random.integers(1, 3) * has_mobs, 2)):
        draw.ellipse((x - 7, y - 2, x + 7, y + 2), "#00000070")
        draw.rectangle((x - 4, y - 15, x + 4, y), random.choice(["#6a4030", "#80306a"]))
        draw.rectangle((x - 3, y - 22, x + 3, y - 16), "#c09070")
    return image


def write_pairs(directory: Path, seeds: range) -> None:
    for name in ("with", "without"):
        (directory / name).mkdir(parents=True)
        for seed in seeds:
            draw_frame(seed, has_mobs=name == "with").save(directory / name / f"{seed:04}.png")


def run_example() -> None:
    directory = Path(tempfile.mkdtemp(prefix="playsmith-"))
    write_pairs(directory / "pairs", range(60))
    screenshot = draw_frame(1000)

    with playsmith.Client(start_server=True) as client:
        dataset = playsmith.eraser.build_dataset(directory / "pairs")
        model = client.eraser.train_model("example-eraser", dataset, max_minutes=0.5).model
        erased = client.eraser.erase_mobs(model, screenshot)

    screenshot.save(directory / "before.png")
    erased.save(directory / "after.png")
    print(f"Wrote pairs/, before.png and after.png to {directory}")


if __name__ == "__main__":
    run_example()
