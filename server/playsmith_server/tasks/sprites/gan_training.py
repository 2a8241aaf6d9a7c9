"""Trains the silhouette GAN."""

import numpy as np
import torch
from torch.nn import functional

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError
from playsmith.images import encode_png
from playsmith.sprites.sheets import render_preview
from playsmith_server.tasks.sprites.gan import (
    LATENT_SIZE,
    create_discriminator,
    create_generator,
    draw_silhouettes,
)
from playsmith_server.tasks.sprites.loading import ARCHITECTURE_REVISION
from playsmith_server.tasks.sprites.silhouettes import compute_silhouettes
from playsmith_server.training.context import TrainingContext
from playsmith_server.training.loop import run_training_loop

_DEFAULT_MINUTES = 20
_EPOCH_COUNT = 1000
_BATCH_SIZE = 32
_LEARNING_RATES = {"generator": 2e-3, "discriminator": 2e-4}
# One-sided label smoothing keeps the discriminator from overpowering the generator.
_REAL_LABEL = 0.9


def fit_weights(corpus_weights: dict[str, Array], context: TrainingContext) -> dict[str, Array]:
    silhouettes = torch.from_numpy(compute_silhouettes(corpus_weights["corpus.sprites"])).to(context.device)
    torch.manual_seed(context.seed)
    generator, discriminator = (
        create_generator(*silhouettes.shape[1:]),
        create_discriminator(*silhouettes.shape[1:]),
    )
    networks = torch.nn.ModuleDict({"generator": generator, "discriminator": discriminator})
    if context.base_model:
        context.base_model.check_revision(ARCHITECTURE_REVISION)
        weights = context.base_model.load_weights()
        if "iou_tolerance" in weights or weights["corpus.sprites"].shape[1:3] != silhouettes.shape[1:]:
            raise InvalidInputError("The base model has another architecture or sprite size.")
        networks.load_state_dict({name: torch.tensor(weights[name]) for name in networks.state_dict()})
    networks.to(context.device)
    optimizers = {
        name: torch.optim.Adam(network.parameters(), _LEARNING_RATES[name], betas=(0.5, 0.999), fused=True)
        for name, network in networks.items()
    }
    preview_noise = torch.randn(16, LATENT_SIZE, device=context.device)
    torch.manual_seed(context.batch_seed)

    def compute_loss(images: torch.Tensor, label: float) -> torch.Tensor:
        logits = discriminator(images)
        return functional.binary_cross_entropy_with_logits(logits, torch.full_like(logits, label))

    def run_step(fraction: float) -> dict[str, torch.Tensor]:
        is_solid = silhouettes[torch.randint(len(silhouettes), (_BATCH_SIZE,))]
        real = torch.stack([~is_solid, is_solid], dim=1).float()
        fake = generator(torch.randn(_BATCH_SIZE, LATENT_SIZE, device=context.device))
        losses = {}
        for name, terms in (
            ("generator", [(fake, 1)]),
            ("discriminator", [(real, _REAL_LABEL), (fake.detach(), 0)]),
        ):
            loss = torch.stack([compute_loss(images, label) for images, label in terms]).sum()
            optimizers[name].zero_grad()
            loss.backward(inputs=list(networks[name].parameters()))
            optimizers[name].step()
            losses[f"{name}_loss"] = loss.detach()
        return losses

    run_training_loop(
        context,
        "Training the GAN",
        networks,
        run_step,
        max_steps=_EPOCH_COUNT * -(-len(silhouettes) // _BATCH_SIZE),
        max_seconds=context.get_remaining_seconds(_DEFAULT_MINUTES),
        optimizers=list(optimizers.values()),
        render_preview=lambda: encode_png(render_preview(draw_silhouettes(generator(preview_noise)))),
    )
    with torch.no_grad():  # The running statistics lag behind the weights, most of all after a short run.
        noise = torch.randn(8, 4 * _BATCH_SIZE, LATENT_SIZE, device=context.device)
        torch.optim.swa_utils.update_bn(list(noise), generator)
    return {name: np.asarray(tensor.cpu()) for name, tensor in networks.state_dict().items()}
