"""What the shared layers know about a task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import Message


@dataclass(frozen=True)
class Task:
    """A task's registration. Its `package` provides three functions, each imported only where it runs:

    - `training.train_model(dataset, options, context) -> TrainedModel`, in a job process;
    - `evaluation.evaluate_model(dataset, options, context) -> Evaluation`, in a job process;
    - `loading.load_model(stored_model)`, in the server, on the first request for a model version.
    """

    name: str
    package: str
    # The first one is the default.
    architectures: Sequence[str]
    # As `import_function` takes it. Its constructor receives this task and the ModelCache.
    servicer_class: str
    # The service's generated `add_*Servicer_to_server`.
    add_servicer: Callable[[Any, Any], None]
    training_options_type: type[Message]
    evaluation_options_type: type[Message] = Empty

    def import_function(self, name: str) -> Callable[..., Any]:
        """Import `name`, given as "module:function" relative to the task's package."""
        return resolve_name(f"{self.package}.{name}")
