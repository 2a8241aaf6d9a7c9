"""A task that fits a line in milliseconds, to exercise the shared layers through a real server."""

import grpc
from google.protobuf.struct_pb2 import Struct

from playsmith_server.task import Task

SERVICE_NAME = "tests.ToyService"


def _add_servicer(servicer, server):
    handlers = {
        method.__name__: grpc.unary_unary_rpc_method_handler(
            method, Struct.FromString, Struct.SerializeToString
        )
        for method in (servicer.Predict, servicer.Generate)
    }
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE_NAME, handlers)])


TASK = Task("toy", __name__, ("numpy", "torch"), "service:ToyServicer", _add_servicer, Struct)
