"""Cards: learns a game's table, and generates, completes and checks its rows."""

from playsmith.v1 import cards_pb2, cards_pb2_grpc
from playsmith_server.task import Task

TASK = Task(
    name="cards",
    package=__name__,
    architectures=("retrieval", "lstm", "seq2seq", "transformer", "gpt"),
    servicer_class="service:CardsServicer",
    add_servicer=cards_pb2_grpc.add_CardsServiceServicer_to_server,
    training_options_type=cards_pb2.TrainingOptions,
)
