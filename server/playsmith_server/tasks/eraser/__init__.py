"""Eraser: learns from frames with and without mobs, and removes the mobs from new frames."""

from playsmith.v1 import eraser_pb2, eraser_pb2_grpc
from playsmith_server.task import Task

TASK = Task(
    name="eraser",
    package=__name__,
    architectures=("inpaint", "cae", "pix2pix", "sagan"),
    servicer_class="service:EraserServicer",
    add_servicer=eraser_pb2_grpc.add_EraserServiceServicer_to_server,
    training_options_type=eraser_pb2.TrainingOptions,
)
