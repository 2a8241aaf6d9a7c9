"""Buildings: learns from Brood War replays where players build, and ranks legal tiles for bots."""

from playsmith.v1 import buildings_pb2, buildings_pb2_grpc
from playsmith_server.task import Task

TASK = Task(
    name="buildings",
    package=__name__,
    architectures=("ranker", "torchcraft"),
    servicer_class="service:BuildingsServicer",
    add_servicer=buildings_pb2_grpc.add_BuildingsServiceServicer_to_server,
    training_options_type=buildings_pb2.TrainingOptions,
    evaluation_options_type=buildings_pb2.EvaluationOptions,
)
