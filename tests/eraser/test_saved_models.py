"""Loads the saved models in this process, where their exports share one import of torch."""

import numpy as np
import PIL.Image
import pytest
import torch  # noqa: F401

from examples.eraser import draw_frame
from playsmith_server.storage.model_format import StoredModel
from playsmith_server.tasks.eraser.loading import load_model
from tests.eraser.create_saved_models import get_model_directory


@pytest.fixture(autouse=True)
def use_temporary_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PLAYSMITH_HOME", str(tmp_path))


@pytest.mark.parametrize("architecture", ["inpaint", "cae", "pix2pix", "sagan"])
def test_saved_model_gives_its_recorded_output(architecture):
    directory = get_model_directory(architecture)
    output, _ = load_model(StoredModel(directory)).erase_mobs(np.array(draw_frame(1000)))
    with PIL.Image.open(directory.with_suffix(".png")) as expected:
        # Another processor's rounding can move the edge of a mask, or choose another patch of texture.
        assert (np.abs(output.astype(int) - np.asarray(expected)) <= 2).mean() > 0.98


def test_whole_frame_architecture_keeps_the_size_and_obeys_a_mask():
    model, image = load_model(StoredModel(get_model_directory("pix2pix"))), np.array(draw_frame(0))[:51]
    output, full_mask = model.erase_mobs(image)
    assert full_mask.all() and output.shape == image.shape
    mask = np.tri(51, 64, dtype=bool)
    assert np.array_equal(model.erase_mobs(image, mask)[0], np.where(mask[..., None], output, image))
