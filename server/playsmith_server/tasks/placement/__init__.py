"""Placement: learns where a designer puts objects, and populates terrain from camera frames."""

from playsmith.v1 import placement_pb2, placement_pb2_grpc
from playsmith_server.task import Task

TASK = Task(
    name="placement",
    package=__name__,
    architectures=("point-process", "cnn-gru", "vgg16-rnn"),
    servicer_class="service:PlacementServicer",
    add_servicer=placement_pb2_grpc.add_PlacementServiceServicer_to_server,
    training_options_type=placement_pb2.TrainingOptions,
)
