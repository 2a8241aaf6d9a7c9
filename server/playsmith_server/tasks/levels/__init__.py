"""Levels: learns from tile maps, and generates or completes them."""

from playsmith.v1 import levels_pb2, levels_pb2_grpc
from playsmith_server.task import Task

TASK = Task(
    name="levels",
    package=__name__,
    architectures=("autoregressive", "vae"),
    servicer_class="service:LevelsServicer",
    add_servicer=levels_pb2_grpc.add_LevelsServiceServicer_to_server,
    training_options_type=levels_pb2.TrainingOptions,
    evaluation_options_type=levels_pb2.EvaluationOptions,
)
