"""What the training of every architecture starts from."""

from dataclasses import dataclass

from playsmith.arrays import Array
from playsmith.v1.cards_pb2 import TrainingOptions
from playsmith_server.tasks.cards.model import CardModel
from playsmith_server.tasks.cards.rows import Rows
from playsmith_server.tasks.cards.vocabulary import Vocabulary
from playsmith_server.training.context import TrainingContext
from playsmith_server.training.dataset import UploadedDataset

# The share of the time limit that optimisation takes. The rest is for the metrics and for saving.
OPTIMIZATION_SHARE = 0.95


@dataclass(frozen=True)
class TrainingSetup:
    vocabulary: Vocabulary
    rows: Rows
    training_indices: Array
    validation_indices: Array
    base_model: CardModel | None
    dataset: UploadedDataset
    options: TrainingOptions
    context: TrainingContext
