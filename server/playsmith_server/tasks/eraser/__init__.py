"""Eraser: learns from frames with and without mobs, and removes the mobs from new frames."""

from typing import Any

from playsmith.v1 import eraser_pb2, eraser_pb2_grpc
from playsmith_server.inference.model_cache import ModelCache
from playsmith_server.task import Task


def _add_servicer(server: Any, model_cache: ModelCache) -> None:
    from playsmith_server.tasks.eraser.service import EraserServicer

    eraser_pb2_grpc.add_EraserServiceServicer_to_server(EraserServicer(TASK, model_cache), server)


TASK = Task(
    name="eraser",
    package=__name__,
    architectures=("inpaint", "cae", "pix2pix", "sagan"),
    add_servicer=_add_servicer,
    training_options_type=eraser_pb2.TrainingOptions,
)
