"""Trains on scripted creatures, generates new ones, and makes variations of one.

Run `python examples/sprites.py`. With your own game, pass its files to `build_dataset`.
"""

import random
import tempfile
from pathlib import Path

import PIL.Image
import PIL.ImageDraw

import playsmith
from playsmith.sprites import build_dataset, create_sheet, render_preview

OUTLINE_COLOR = "#1a1c2c"
COLORS = ("#b13e53", "#ef7d57", "#ffcd75", "#a7f070", "#38b764", "#3b5dc9", "#41a6f6", "#94b0c2")


def create_creature(seed: int) -> PIL.Image.Image:
    """Script a 24x24 creature with legs, arms, a body, ears and a face."""
    generator = random.Random(seed)
    image = PIL.Image.new("RGBA", (24, 24))
    draw = PIL.ImageDraw.Draw(image)
    skin, belly = generator.sample(COLORS, 2)
    body, head, neck = generator.randint(3, 7), generator.randint(4, 7), generator.randint(9, 13)
    leg, arm, ear = generator.randint(2, body), generator.randint(-3, 4), generator.randint(0, 4)
    for side in (-1, 1):
        draw.rectangle((12 + side * leg - 2, 16, 12 + side * leg + 1, 23), skin, OUTLINE_COLOR)
        draw.line((12, neck + 3, 12 + side * (body + 4), neck + 3 + arm), OUTLINE_COLOR, 3)
        draw.polygon(
            [(12, neck - 3), (12 + side * head, ear), (12 + side * head, neck - 3)], belly, OUTLINE_COLOR
        )
    draw.ellipse((12 - body, neck - 1, 12 + body, 21), belly, OUTLINE_COLOR)
    draw.ellipse((12 - head, neck - 8, 12 + head, neck + 1), skin, OUTLINE_COLOR)
    for x in (10, 14):
        draw.point((x, neck - 4), "white")
        draw.point((x, neck - 3), OUTLINE_COLOR)
    return image


def run_example(output_directory: Path) -> None:
    with playsmith.Client(start_server=True) as client:
        dataset = build_dataset(create_creature(seed) for seed in range(200))
        model = client.sprites.train_model("example-sprites", dataset).model

        sprites = client.sprites.generate_images(model, 16, seed=1)
        variations = client.sprites.generate_images(model, 16, source=create_creature(999), seed=1)

    create_sheet(sprites).save(output_directory / "sheet.png")
    render_preview(sprites).save(output_directory / "preview.png")
    render_preview(variations).save(output_directory / "variations.png")
    print(f"Wrote sheet.png, preview.png and variations.png to {output_directory}.")


if __name__ == "__main__":
    run_example(Path(tempfile.mkdtemp(prefix="playsmith-")))
