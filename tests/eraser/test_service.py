import io

import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import playsmith
from examples.eraser import draw_frame
from playsmith import InvalidInputError, LimitExceededError
from playsmith.eraser.masks import decode_mask
from playsmith.images import decode_image, encode_image
from playsmith.v1 import eraser_pb2, eraser_pb2_grpc
from playsmith.v1.common_pb2 import Image

# Clouds stay within these rows, and mobs below them.
SKY_ROW_COUNT = 17


def draw_pair(seed, size=(64, 64)):
    """Return the frames with and without mobs, and the mask of the mobs and their shadows."""
    with_mobs, without_mobs = (np.array(draw_frame(seed, has_mobs)) for has_mobs in (True, False))
    without_mobs[:SKY_ROW_COUNT] = with_mobs[:SKY_ROW_COUNT]
    with_mobs, without_mobs = (
        np.array(PIL.Image.fromarray(frame).resize(size, PIL.Image.NEAREST))
        for frame in (with_mobs, without_mobs)
    )
    return with_mobs, without_mobs, (with_mobs != without_mobs).any(axis=2)


def measure_error(image, truth, mask):
    return np.abs(image.astype(int) - truth)[mask].mean()


@pytest.mark.parametrize("size", [(64, 64), (333, 301)])
def test_mobs_and_shadows_are_erased_and_nothing_else(client, eraser_model, size):
    for seed in range(1000, 1004):
        with_mobs, without_mobs, mask = draw_pair(seed, size)
        erasure = client.eraser.compute_erasure(eraser_model, with_mobs)
        assert erasure.mask[mask].mean() > 0.97 and erasure.mask.sum() < 2 * mask.sum()
        assert (
            measure_error(erasure.image, without_mobs, mask)
            < measure_error(with_mobs, without_mobs, mask) / 3
        )
        assert np.array_equal(erasure.image[~erasure.mask], with_mobs[~erasure.mask])

        erasure = client.eraser.compute_erasure(eraser_model, without_mobs)
        assert np.array_equal(erasure.image, without_mobs) and not erasure.mask.any()


def test_fill_has_the_texture_of_its_surroundings(client, eraser_model):
    _, grass, _ = draw_pair(1000)
    mask = np.zeros((64, 64), bool)
    mask[40:58, 20:40] = True
    erased = client.eraser.erase_mobs(eraser_model, grass, mask=mask)
    roughness, true_roughness = (
        np.abs(np.diff(image[40:58, 20:40, 1].astype(int))).mean() for image in (erased, grass)
    )
    assert 0.7 < roughness / true_roughness < 1.1 and not np.array_equal(erased, grass)


@settings(max_examples=30)
@given(st.integers(1, 150), st.integers(2, 150), st.integers(0, 2**32), st.booleans())
def test_supplied_mask_and_alpha_are_respected_at_any_size(
    client, eraser_model, height, width, seed, has_mask
):
    random = np.random.default_rng(seed)
    image = np.dstack(
        [draw_pair(seed, (width, height))[0], random.integers(256, size=(height, width), dtype=np.uint8)]
    )
    mask = random.random((height, width)) < random.random() ** 4
    mask[0, 0] = False
    erasure = client.eraser.compute_erasure(eraser_model, image, mask=mask if has_mask else None)
    assert not has_mask or np.array_equal(erasure.mask, mask)
    assert np.array_equal(erasure.image[~erasure.mask], image[~erasure.mask])
    assert np.array_equal(erasure.image[..., 3], image[..., 3])


def test_pixels_under_a_supplied_mask_do_not_affect_the_result(client, eraser_model):
    with_mobs, without_mobs, mask = draw_pair(1001)
    first, second = (
        client.eraser.erase_mobs(eraser_model, image, mask=mask) for image in (with_mobs, without_mobs)
    )
    assert measure_error(first, second, mask) < 0.5


def test_inference_token_erases_encoded_and_bottom_up_frames(server, client, eraser_model):
    image = draw_pair(1002)[0]
    expected = client.eraser.compute_erasure(eraser_model, image)
    buffer, bottom_up = io.BytesIO(), encode_image(image[::-1])
    PIL.Image.fromarray(image).save(buffer, "PNG")
    bottom_up.bottom_row_first = True
    with playsmith.Client(server.inference_connection_file) as inference_client:
        channel = inference_client._channel
        method = eraser_pb2_grpc.EraserServiceStub(channel.grpc_channel).EraseMobs
        for message in (bottom_up, Image(encoding=Image.ENCODING_PNG, data=buffer.getvalue())):
            response = channel.call(method, eraser_pb2.EraseMobsRequest(model=eraser_model, image=message))
            assert np.array_equal(decode_image(response.image), expected.image)
            assert np.array_equal(decode_mask(response.mask, (64, 64)), expected.mask)
        with pytest.raises(InvalidInputError, match="require 512"):
            channel.call(method, eraser_pb2.EraseMobsRequest(model=eraser_model, image=bottom_up, mask=b"12"))
        with pytest.raises(LimitExceededError, match="16,000,000"):
            channel.call(
                method, eraser_pb2.EraseMobsRequest(model=eraser_model, image=Image(width=5000, height=5000))
            )


def test_invalid_masks_are_refused(client, eraser_model):
    with pytest.raises(InvalidInputError, match=r"\(64, 64\).*\(32, 64\)"):
        client.eraser.erase_mobs(eraser_model, draw_frame(0), mask=PIL.Image.new("L", (64, 32)))
    with pytest.raises(InvalidInputError, match="every pixel"):
        client.eraser.erase_mobs(eraser_model, draw_frame(0), mask=np.ones((64, 64)))
