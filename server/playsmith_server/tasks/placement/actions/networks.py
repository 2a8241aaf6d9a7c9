"""The trainable parts of the action models."""

import torch
from torch import nn

from playsmith.arrays import Array
from playsmith_server.tasks.placement.actions.config import ASSET_HISTORY_LENGTH, NO_ACTION, Architecture

# A model's arrays with this prefix are an ActionNetwork's.
PREFIX = "network."

_GRU_SIZE = 48
_EMBEDDING_DROPOUT = 0.3
# Slows learning from the pixels, which overfit a short recording before the action history is learnt.
_IMAGE_EMBEDDING_SCALE = 0.3
_ASSET_HISTORY_DECAY = 0.85


class ImageEncoder(nn.Module):
    """Half a million multiplications a frame, where VGG16 takes 15 billion."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width, height = architecture.input_size
        # Reading interleaved RGB rows as one channel saves a transposition. A kernel covers 4 by 4 pixels.
        self._rows_shape = (-1, 1, height, 3 * width)
        self.stem = nn.Conv2d(1, 16, (4, 12), (4, 12), bias=False)
        layers: list[nn.Module] = [nn.BatchNorm2d(16), nn.ReLU()]
        for channel_count in (16, 32):
            convolution = nn.Conv2d(channel_count, 32, 3, 2, padding=1, bias=False)
            layers += [convolution, nn.BatchNorm2d(32), nn.ReLU()]
        projection = nn.Linear(32 * (width // 16) * (height // 16), architecture.embedding_size)
        self.layers = nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.5), projection)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        rows = (_augment_images(images) if self.training else images).reshape(self._rows_shape).float()
        # Scales the pixels to [-1, 1] through the weights, which an export folds into constants.
        weight = self.stem.weight
        features = nn.functional.conv2d(rows, weight / 128, -weight.sum((1, 2, 3)), self.stem.stride)
        return _IMAGE_EMBEDDING_SCALE * self.layers(features)


def _augment_images(images: torch.Tensor) -> torch.Tensor:
    """Shift by up to 2 pixels and vary the brightness. Mirroring would swap actions such as steering."""
    for axis in (1, 2):
        length, shift = images.shape[axis], int(torch.randint(-2, 3, ()))
        indices = torch.arange(shift, length + shift, device=images.device).clamp(0, length - 1)
        images = images.index_select(axis, indices)
    return images + 6 * torch.randn(len(images), 1, 1, 1, device=images.device)


class FeatureEncoder(nn.Module):
    """The input weights of the simple RNN, applied once per frame instead of once per window."""

    def __init__(self, architecture: Architecture, feature_count: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(feature_count))
        self.deviation = nn.Buffer(torch.ones(()))
        self.layers = nn.Sequential(nn.Dropout(0.5), nn.Linear(feature_count, architecture.embedding_size))

    def fit_scaler(self, features: torch.Tensor) -> None:
        self.mean.copy_(features.mean(0))
        self.deviation.copy_((features - self.mean).std() + 1e-6)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        # The factor keeps thousands of correlated inputs from saturating the RNN.
        return 0.1 * self.layers((features.float() - self.mean) / self.deviation)


class ActionHead(nn.Module):
    """Designers repeat themselves, so beside its own logits the RNN weights the assets placed recently."""

    def __init__(self, architecture: Architecture, action_count: int) -> None:
        super().__init__()
        size = architecture.embedding_size
        self.action_embedding = nn.Embedding(action_count, size)
        self.placed_embedding = nn.Parameter(0.3 * torch.randn(size))
        self.dropout = nn.Dropout(_EMBEDDING_DROPOUT)
        self.gru = None if architecture.has_backbone else nn.GRU(size, _GRU_SIZE, batch_first=True)
        self.recurrence = nn.Linear(size, size, bias=False) if architecture.has_backbone else None
        state_size = size if architecture.has_backbone else _GRU_SIZE
        self.output = nn.Linear(state_size, action_count)
        # The logit of placing anything, and the weights of the last asset and of the recent ones.
        self.gates = nn.Linear(state_size, 3)
        with torch.no_grad():
            for parameter in (self.action_embedding.weight, self.output.weight, self.gates.weight):
                parameter.zero_()
            self.gates.bias.copy_(torch.tensor([0, 2.0, 1.0] if architecture.has_backbone else [0, 1.1, 3.0]))
        self._asset_actions = nn.Buffer(torch.arange(1, action_count), persistent=False)
        self._history_weights = nn.Buffer(
            4 * _ASSET_HISTORY_DECAY ** torch.arange(ASSET_HISTORY_LENGTH), persistent=False
        )

    def forward(
        self, embeddings: torch.Tensor, previous_actions: torch.Tensor, asset_history: torch.Tensor
    ) -> torch.Tensor:
        """Return log probabilities. The first two inputs have the leading axes (batch, window).

        `asset_history` holds the last actions that placed an asset, newest first, padded with NO_ACTION.
        """
        is_placement = torch.arange(self.output.out_features, device=embeddings.device) != NO_ACTION
        action_table = self.action_embedding.weight + is_placement.unsqueeze(1) * self.placed_embedding
        inputs = self.dropout(embeddings) + nn.functional.embedding(previous_actions, action_table)
        matches = (asset_history.unsqueeze(2) == self._asset_actions).float()
        if self.recurrence:
            state = torch.tanh(inputs[:, 0])
            for step_inputs in inputs[:, 1:].unbind(1):
                state = torch.tanh(step_inputs + self.recurrence(state))
            # As in the original network, its memory is the window.
            recency = (previous_actions.unsqueeze(2) == self._asset_actions).float().amax(1)
        elif self.gru:
            state = self.gru(inputs)[1][0]
            # A count that decays with age, compressed to about 0 to 1.
            recency = torch.log1p(self._history_weights @ matches) / 3
        none_logit, asset_logits = self.output(state).split([1, len(self._asset_actions)], 1)
        placement_logit, last_weight, recency_weight = self.gates(state).split(1, 1)
        asset_logits = asset_logits + last_weight * matches[:, 0] + recency_weight * recency
        # Normalised, so that which asset is likely has no effect on whether one is placed.
        return torch.cat([none_logit, placement_logit + asset_logits.log_softmax(1)], 1).log_softmax(1)


class ActionNetwork(nn.Module):
    """`feature_count` is the size of the backbone's output, if there is one."""

    def __init__(self, architecture: Architecture, action_count: int, feature_count: int) -> None:
        super().__init__()
        self.window_length = architecture.window_length
        self.encoder = (
            FeatureEncoder(architecture, feature_count)
            if architecture.has_backbone
            else ImageEncoder(architecture)
        )
        self.head = ActionHead(architecture, action_count)

    def export_weights(self) -> dict[str, Array]:
        return {PREFIX + name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}

    def import_weights(self, weights: dict[str, Array]) -> None:
        """Load a model with these actions or fewer. The rows of the additional ones keep their values."""
        for name, tensor in self.state_dict().items():
            source = torch.tensor(weights[PREFIX + name])
            (tensor[: len(source)] if tensor.ndim else tensor).copy_(source)


def load_network(architecture: Architecture, weights: dict[str, Array]) -> ActionNetwork:
    action_count = len(weights[f"{PREFIX}head.output.bias"])
    network = ActionNetwork(architecture, action_count, len(weights.get(f"{PREFIX}encoder.mean", ())))
    network.import_weights(weights)
    return network.eval()


class ServedHead(nn.Module):
    """Maps rows of `Window.serialize` to probabilities."""

    def __init__(self, architecture: Architecture, head: ActionHead) -> None:
        super().__init__()
        self.head = head
        self._embeddings_shape = (-1, architecture.window_length, architecture.embedding_size)
        length = architecture.window_length
        self._part_sizes = [length, ASSET_HISTORY_LENGTH, length * architecture.embedding_size]

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        actions, asset_history, embeddings = windows.split(self._part_sizes, 1)
        return self.head(
            embeddings.reshape(self._embeddings_shape), actions.long(), asset_history.long()
        ).exp()


class ServedPolicy(nn.Module):
    """The encoder and the head in one call. Each window lacks its newest embedding, which is the image's."""

    def __init__(self, encoder: nn.Module, head: ServedHead) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = head

    def forward(self, images: torch.Tensor, windows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        embeddings = self.encoder(images).float()
        return embeddings, self.head(torch.cat([windows, embeddings], 1))
