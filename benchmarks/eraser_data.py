"""Splits the Minetest pairs and the Minecraft screenshots into training and test sets."""

import csv
import itertools

from benchmarks.harness import SHARED_DIRECTORY
from playsmith.eraser.dataset import PairPaths, list_pairs

ERASER_DIRECTORY = SHARED_DIRECTORY / "eraser"
TEST_WORLD_SEED = "303"
TEST_BACKGROUNDS_PER_BIOME = 10


def split_pairs() -> tuple[list[PairPaths], list[PairPaths]]:
    with (ERASER_DIRECTORY / "pairs" / "manifest.csv").open() as file:
        test_sites = {row["site"] for row in csv.DictReader(file) if row["world_seed"] == TEST_WORLD_SEED}
    pairs = list_pairs(ERASER_DIRECTORY / "pairs")
    return [pair for pair in pairs if pair.site not in test_sites], [
        pair for pair in pairs if pair.site in test_sites
    ]


def split_backgrounds() -> tuple[list[PairPaths], list[PairPaths]]:
    training, test = [], []
    paths = sorted((ERASER_DIRECTORY / "minecraft-backgrounds").glob("*.jpg"))
    for _, biome_paths in itertools.groupby(paths, key=lambda path: path.name.partition("_")[0]):
        backgrounds = [PairPaths("", path) for path in biome_paths]
        training += backgrounds[:-TEST_BACKGROUNDS_PER_BIOME]
        test += backgrounds[-TEST_BACKGROUNDS_PER_BIOME:]
    return training, test
