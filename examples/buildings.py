"""Learns a scripted Terran player's rows of Supply Depots, then places a row with the model.

Run `python examples/buildings.py`. For real games, pass replays to `build_dataset`.
"""

import random

import zstandard

import playsmith
from playsmith.buildings import Building, GameState, Map, Tile, get_building_type
from playsmith.buildings.maps import compute_map_hash
from playsmith.datasets import Dataset
from playsmith.v1.buildings_pb2 import SampleChunk, TrainingOptions

SIZE = 48
START = Tile(x=8, y=20)
MAP = Map(
    width=SIZE,
    height=SIZE,
    buildable=b"\x01" * SIZE**2,
    ground_height=bytes(SIZE**2),
    walkable=b"\xff\xff" * SIZE**2,
    start_locations=[START],
)
COMMAND_CENTER = Building(unit_id=get_building_type("Command_Center").unit_id, x=START.x, y=START.y)
SUPPLY_DEPOT = get_building_type("Supply_Depot")


def create_dataset(game_count: int = 40) -> Dataset:
    """Script games in which each Supply Depot adjoins the previous one on the right."""
    generator, map_hash, chunk = random.Random(0), compute_map_hash(MAP), SampleChunk()
    for _ in range(game_count):
        game = chunk.games.add(game_id=generator.getrandbits(64), map_hash=map_hash)
        latest, left, y = COMMAND_CENTER, generator.randint(15, 18), generator.randint(16, 24)
        for index in range(5):
            tile, frame = Tile(x=left + SUPPLY_DEPOT.width * index, y=y), 1000 * (index + 1)
            # A sample lists only the buildings that changed since the previous one.
            state = GameState(frame=frame, start_location=START, buildings=[latest])
            game.samples.add(state=state, building_indices=[index], unit_id=SUPPLY_DEPOT.unit_id, tile=tile)
            latest = Building(unit_id=SUPPLY_DEPOT.unit_id, x=tile.x, y=tile.y, start_frame=frame)
    dataset = Dataset()
    for name, message in {"maps/0": SampleChunk(maps={map_hash: MAP}), "games/0": chunk}.items():
        dataset.add_file(name, zstandard.compress(message.SerializeToString()))
    return dataset


def run_example(client: playsmith.Client) -> None:
    options = TrainingOptions(epochs=30)
    model = client.buildings.train_model("example-buildings", create_dataset(), options=options).model

    state = GameState(map=MAP, start_location=START, buildings=[COMMAND_CENTER])
    for state.frame in range(1000, 5000, 1000):
        x, y, probability = client.buildings.predict_build_tiles(model, state, SUPPLY_DEPOT.name)[0]
        print(f"Supply Depot at ({x}, {y}), with probability {probability:.2f}")
        state.buildings.add(unit_id=SUPPLY_DEPOT.unit_id, x=x, y=y, start_frame=state.frame)


if __name__ == "__main__":
    with playsmith.Client(start_server=True) as example_client:
        run_example(example_client)
