"""The Muon optimiser, in float32. torch's own uses bfloat16, which is very slow on most CPUs."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
# The quintic Newton-Schulz iteration of Jordan et al. (2024).
_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_ITERATION_COUNT = 5
# The root mean square of a typical AdamW update, so that both optimisers take the same learning rate.
_UPDATE_SCALE = 0.2


class Muon(torch.optim.Optimizer):
    """Steps along the orthogonalised momentum of each weight matrix."""

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(parameters, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for parameter in group["params"]:
                state = self.state[parameter]
                if not state:
                    state["momentum"] = torch.zeros_like(parameter)
                momentum = state["momentum"].lerp_(parameter.grad, 1 - _MOMENTUM)
                update = _orthogonalize_matrix(parameter.grad.lerp(momentum, _MOMENTUM).flatten(1))
                parameter.mul_(1 - group["lr"] * group["weight_decay"])
                step_size = group["lr"] * _UPDATE_SCALE * max(update.shape) ** 0.5
                parameter.add_(update.view(parameter.shape), alpha=-step_size)


def _orthogonalize_matrix(matrix: Tensor) -> Tensor:
    """Iterate on the small Gram matrix, so that the wide one is multiplied only twice."""
    first, second, third = _COEFFICIENTS
    matrix = matrix / (matrix.norm() + 1e-7)
    gram = matrix @ matrix.T
    product = identity = torch.eye(len(gram), device=gram.device)
    for _ in range(_ITERATION_COUNT):
        factor = torch.addmm(first * identity + second * gram, gram, gram, alpha=third)
        product, gram = factor @ product, factor @ gram @ factor
    return product @ matrix
