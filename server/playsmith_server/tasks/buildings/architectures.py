"""What differs between the architectures. Networks are imported on use, so that serving needs no torch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError
from playsmith_server.inference.networks import create_runner
from playsmith_server.storage.model_format import StoredModel
from playsmith_server.tasks.buildings.placer import Scorer
from playsmith_server.tasks.buildings.ranker import scorer as ranker
from playsmith_server.tasks.buildings.reference import ReferenceGames
from playsmith_server.tasks.buildings.torchcraft import scorer as torchcraft

if TYPE_CHECKING:
    import torch

NETWORK_PREFIX = "network."


@dataclass(frozen=True)
class Architecture:
    # It provides `network.Network(width)` and `training.train_network`.
    package: str
    revision: int
    default_width: int
    create_scorer: Callable[[Callable[..., Array], ReferenceGames], Scorer]
    create_example_inputs: Callable[[], Sequence[Array]]
    dynamic_axes: Mapping[int, Sequence[int]]
    # How many validation samples give the metrics that are stored with a model.
    metric_sample_count: int

    def import_object(self, name: str) -> Any:
        return resolve_name(f"{__package__}.{self.package}.{name}")

    def create_network(self, width: int) -> "torch.nn.Module":
        return self.import_object("network:Network")(width)

    def load_scorer(
        self,
        stored_model: StoredModel,
        build_network: Callable[[StoredModel], "torch.nn.Module"],
        reference: ReferenceGames,
    ) -> Scorer:
        inputs = self.create_example_inputs()
        runner = create_runner(
            stored_model, build_network.__name__, build_network, inputs, dynamic_axes=self.dynamic_axes
        )
        return self.create_scorer(lambda *inputs: runner.run_blocking(*inputs)[0], reference)

    def create_torch_scorer(self, network: "torch.nn.Module", reference: ReferenceGames) -> Scorer:
        import torch

        device = next(network.eval().parameters()).device

        @torch.inference_mode()
        def run_network(*inputs: Array) -> Array:
            return network(*(torch.from_numpy(array).to(device) for array in inputs)).cpu().numpy()

        return self.create_scorer(run_network, reference)


ARCHITECTURES = {
    "ranker": Architecture(
        "ranker", 1, 128, ranker.RankerScorer, lambda: ranker.create_inputs(1, 64), {0: (1,)}, 2000
    ),
    "torchcraft": Architecture(
        "torchcraft",
        1,
        64,
        lambda run_network, reference: torchcraft.PyramidScorer(run_network),
        lambda: torchcraft.create_inputs(1, 128),
        {0: (2, 3), 1: (2, 3)},
        50,
    ),
}


def get_architecture(stored_model: StoredModel) -> Architecture:
    if stored_model.architecture not in ARCHITECTURES:
        raise InvalidInputError(f"The model has the unknown architecture {stored_model.architecture!r}.")
    architecture = ARCHITECTURES[stored_model.architecture]
    stored_model.check_revision(architecture.revision)
    return architecture


def load_network(stored_model: StoredModel) -> "torch.nn.Module":
    import torch

    network = get_architecture(stored_model).create_network(stored_model.config["width"])
    weights = stored_model.load_weights()
    network.load_state_dict(
        {name: torch.from_numpy(weights[NETWORK_PREFIX + name]) for name in network.state_dict()}
    )
    return network


def create_random_network(stored_model: StoredModel) -> "torch.nn.Module":
    """Return the model's network with its initial weights, which one baseline uses."""
    import torch

    torch.manual_seed(0)
    return get_architecture(stored_model).create_network(stored_model.config["width"])
