"""VGG16 (Simonyan and Zisserman, 2015) up to its fc2 layer, with ImageNet weights."""

import hashlib
import re

import numpy as np
import safetensors.numpy
import torch
from torch import nn

from playsmith.arrays import Array
from playsmith.errors import NotFoundError
from playsmith.files import get_home_directory, write_file
from playsmith.images import Pixels
from playsmith_server.training.context import JobContext

REPOSITORY = "timm/vgg16.tv_in1k"
# A model's arrays with this prefix are the backbone's.
PREFIX = "backbone."

_BLOCK_LENGTHS = (2, 2, 3, 3, 3)
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def download_weights() -> dict[str, Array]:
    """Return the layers' weights in order, as float16, which halves each stored model."""
    from huggingface_hub import hf_hub_download

    try:
        weights = safetensors.numpy.load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    except Exception as error:  # The client's exception types differ between its versions.
        raise NotFoundError(
            f"vgg16-rnn needs the weights of {REPOSITORY} (550 MB) from huggingface.co, but loading them "
            f"failed with {type(error).__name__}: {error}. --arch cnn-gru needs no download."
        ) from None
    indices = sorted({int(match[1]) for name in weights if (match := re.match(r"features\.(\d+)", name))})
    layers = [*(f"features.{index}" for index in indices), "pre_logits.fc1", "pre_logits.fc2"]
    return {
        f"{PREFIX}{index}.{part}": weights[f"{layer}.{part}"].astype(np.float16)
        for index, layer in enumerate(layers)
        for part in ("weight", "bias")
    }


def select_weights(model_weights: dict[str, Array]) -> dict[str, Array]:
    return {name: array for name, array in model_weights.items() if name.startswith(PREFIX)}


class Vgg16(nn.Module):
    """Maps uint8 images of shape (batch, 224, 224, 3) to fc2 activations. The weights give the widths."""

    def __init__(self, weights: dict[str, Array]) -> None:
        super().__init__()

        def load_layer(index: int, is_convolution: bool) -> list[nn.Module]:
            weight, bias = (
                torch.tensor(weights[f"{PREFIX}{index}.{part}"]).float() for part in ("weight", "bias")
            )
            layer = nn.Conv2d(1, 1, 3, padding=1) if is_convolution else nn.Linear(1, 1)
            layer.weight = nn.Parameter(weight if is_convolution else weight.flatten(1), requires_grad=False)
            layer.bias = nn.Parameter(bias, requires_grad=False)
            return [layer, nn.ReLU(inplace=True)]

        layers: list[nn.Module] = []
        for block, length in enumerate(_BLOCK_LENGTHS):
            for index in range(length):
                layers += load_layer(sum(_BLOCK_LENGTHS[:block]) + index, True)
            layers.append(nn.MaxPool2d(2))
        fc1, fc2 = (load_layer(sum(_BLOCK_LENGTHS) + index, False) for index in range(2))
        self.layers = nn.Sequential(*layers, nn.Flatten(), *fc1, *fc2)
        self.feature_count = len(weights[f"{PREFIX}{sum(_BLOCK_LENGTHS) + 1}.bias"])
        self.mean = nn.Buffer(255 * torch.tensor(_IMAGENET_MEAN))
        self.deviation = nn.Buffer(255 * torch.tensor(_IMAGENET_DEVIATION))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.layers(((images.float() - self.mean) / self.deviation).permute(0, 3, 1, 2))


class FeatureExtractor:
    """Caches each image's features on disk, so that training on a recording again takes seconds."""

    def __init__(self, weights: dict[str, Array], context: JobContext) -> None:
        self._context = context
        self._network = Vgg16(weights).to(context.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.feature_count: int = self._network.feature_count
        digest = hashlib.sha256()
        for _, array in sorted(select_weights(weights).items()):
            digest.update(array.data)
        self._directory = get_home_directory() / "features" / digest.hexdigest()[:16]

    def compute_features(self, images: list[Pixels]) -> list[Array]:
        paths = [self._directory / hashlib.sha256(image.tobytes()).hexdigest()[:32] for image in images]
        # A power failure can leave an empty file.
        missing_images = {
            path: image
            for path, image in zip(paths, images, strict=True)
            if not path.exists() or path.stat().st_size != 2 * self.feature_count
        }
        if missing_images:
            batch = torch.from_numpy(np.stack(list(missing_images.values()))).to(self._context.device)
            with torch.no_grad(), self._context.use_mixed_precision(on_cpu=True):
                features = self._network(batch).half().cpu().numpy()
            for path, row in zip(missing_images, features, strict=True):
                write_file(path, row.tobytes(), durable=False)
        return [np.fromfile(path, np.float16) for path in paths]
