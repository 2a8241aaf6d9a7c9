"""Sprites: learns from a game's small images, and generates new ones."""

from playsmith.v1 import sprites_pb2, sprites_pb2_grpc
from playsmith_server.task import Task

TASK = Task(
    name="sprites",
    package=__name__,
    architectures=("splice", "gan"),
    servicer_class="service:SpritesServicer",
    add_servicer=sprites_pb2_grpc.add_SpritesServiceServicer_to_server,
    training_options_type=sprites_pb2.TrainingOptions,
)
