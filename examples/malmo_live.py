"""Collects pairs through Malmo, trains on them, and saves erased live frames as an animation.

Run `python examples/malmo_live.py`. It uses a scripted stand-in for the game. With Minecraft running, use
`GameSettings(port=9000)` instead, and leave out `size`.
"""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import PIL.Image

import playsmith
from playsmith_malmo import GameSettings, collect_pairs, iterate_erased_frames
from playsmith_malmo.simulator import run_simulator

output_directory = Path(tempfile.mkdtemp(prefix="playsmith-"))

with run_simulator() as port, playsmith.Client(start_server=True) as client:
    settings, size = GameSettings(port=port), (64, 64)
    collect_pairs(output_directory / "pairs", 24, size=size, settings=settings)

    dataset = playsmith.eraser.build_dataset(output_directory / "pairs")
    model = client.eraser.train_model("example-malmo", dataset, max_minutes=0.5).model

    frames = iterate_erased_frames(client, model, size=size, settings=settings)
    first, *others = (PIL.Image.fromarray(np.hstack(images)) for images in itertools.islice(frames, 40))
    frames.close()

first.save(output_directory / "live.gif", save_all=True, append_images=others, duration=50, loop=0)
print(f"Wrote pairs/ and live.gif to {output_directory}")
