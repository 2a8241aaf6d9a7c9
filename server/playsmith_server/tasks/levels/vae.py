"""The `vae` architecture: a convolutional variational autoencoder for levels of one size."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError
from playsmith_server.tasks.levels.constraints import Rules
from playsmith_server.tasks.levels.corpus import Corpus
from playsmith_server.tasks.levels.draft import UNSET, Draft

LATENT_SIZE = 8
_MAX_SIDE = 32
_DROPOUT_RATE = 0.5


def select_shape(corpus: Corpus) -> tuple[int, int]:
    """Return the largest (height, width), up to 32x32, that fits in every training level."""
    height, width = np.minimum(corpus.shapes.min(axis=0), _MAX_SIDE).tolist()
    return height, width


class VaeNetwork(nn.Module):
    def __init__(self, corpus: Corpus) -> None:
        super().__init__()
        self.stack_count = len(corpus.stacks)
        height, width = select_shape(corpus)

        def create_block(layer_type: type[nn.Module], inputs: int, outputs: int) -> list[nn.Module]:
            return [layer_type(inputs, outputs, 3, padding=1), nn.ReLU(), nn.Dropout(_DROPOUT_RATE)]

        self.encoder = nn.Sequential(
            *create_block(nn.Conv2d, self.stack_count, 16),
            *create_block(nn.Conv2d, 16, 32),
            *create_block(nn.Conv2d, 32, 32),
            nn.Flatten(),
            nn.Linear(32 * height * width, 256),
            nn.ReLU(),
            nn.Linear(256, 2 * LATENT_SIZE),
        )
        self.decoder = nn.Sequential(
            nn.Linear(LATENT_SIZE, 256),
            nn.ReLU(),
            nn.Linear(256, 32 * height * width),
            nn.ReLU(),
            nn.Unflatten(1, (32, height, width)),
            *create_block(nn.ConvTranspose2d, 32, 32),
            *create_block(nn.ConvTranspose2d, 32, 32),
            nn.ConvTranspose2d(32, 16, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(16, self.stack_count, 3, padding=1),
        )

    def encode_tiles(self, tiles: Tensor) -> tuple[Tensor, Tensor]:
        """Return the posterior's mean and log variance. An UNSET cell enters as a zero vector."""
        one_hot = functional.one_hot(tiles.long() + 1, self.stack_count + 1)[..., 1:]
        mean, log_variance = self.encoder(one_hot.permute(0, 3, 1, 2).float()).chunk(2, dim=1)
        return mean, log_variance


class VaeModel:
    # It cannot repair a level, but attempts are cheap.
    max_failure_count = 200

    def __init__(self, corpus: Corpus, weights: dict[str, Array]) -> None:
        self.corpus = corpus
        self.fixed_shape: tuple[int, int] | None = select_shape(corpus)
        self._network = VaeNetwork(corpus).eval().requires_grad_(False)
        self._network.load_state_dict(
            {name: torch.tensor(weights[name]) for name in self._network.state_dict()}
        )

    def encode_draft(self, draft: Draft) -> Array:
        if draft.tiles.shape != self.fixed_shape:
            height, width = select_shape(self.corpus)
            raise InvalidInputError(
                f"This vae model handles only {width}x{height} cells, not "
                f"{draft.tiles.shape[1]}x{draft.tiles.shape[0]}. The default architecture handles any size."
            )
        mean, _ = self._network.encode_tiles(torch.from_numpy(draft.substitute_tiles(draft.tiles))[None])
        return mean[0].numpy()

    def decode_latent(self, latent: Array) -> Array:
        """Return logits of shape (height, width, stacks)."""
        if latent.shape != (LATENT_SIZE,) or not np.isfinite(latent).all():
            raise InvalidInputError(
                f"latent must be {LATENT_SIZE} finite numbers, not {latent[:20].tolist()}."
            )
        return (
            self._network.decoder(torch.tensor(latent[None], dtype=torch.float32))[0].permute(1, 2, 0).numpy()
        )

    def fill_draft(
        self, draft: Draft, rules: Rules, temperature: float, random: np.random.Generator
    ) -> Array:
        is_free = draft.tiles == UNSET
        # The more of the level is pinned, the more its encoding replaces a sample from the prior.
        free_share = is_free.mean()
        noise = temperature * np.sqrt(free_share) * random.standard_normal(LATENT_SIZE)
        logits = self.decode_latent(self.encode_draft(draft) * (free_share < 1) + noise)
        choices = np.where(draft.domains[draft.domain_indices], logits, -np.inf).argmax(axis=-1)
        return np.where(is_free, choices, draft.tiles).astype(np.int16)
