import json
import math
from collections import Counter

import numpy as np
import PIL.Image
import pytest
from hypothesis import given, strategies

from playsmith.errors import InvalidInputError
from playsmith.images import encode_image
from playsmith.placement import Camera, Frame, Region, Scene, SceneObject, build_dataset
from playsmith.placement.objects import get_ground_positions
from playsmith.placement.terrain import Terrain
from playsmith.v1.placement_pb2 import FRAME_KIND_VIEW
from playsmith_panda3d import populate_scene
from playsmith_server.tasks.placement.actions.config import prepare_image
from tests.placement.datasets import COLORS, create_image, train_colour_model, write_colour_recording
from tests.placement.saved_action_models import (
    SAVED_DIRECTORY,
    SHOWN_ASSETS,
    create_gradient_image,
    predict_actions,
)
from tests.requirements import require_shared_path


@pytest.fixture(scope="module")
def model(client):
    return train_colour_model(client)[0].model


def create_view_frame(asset, x=None, **fields):
    """With an `x`, the frame aims at the point (x, 0, 1)."""
    image = create_image(asset, np.random.default_rng(0))
    if x is None:
        return Frame(image, None, kind=FRAME_KIND_VIEW, **fields)
    camera = Camera.create_perspective((x, 2, 1), 0, math.pi / 2)
    return Frame(image, camera, np.full((1, 1), 2.0), kind=FRAME_KIND_VIEW, **fields)


def predict_assets(client, model, frames, **options):
    with client.placement.open_stream(model, **options) as stream:
        results = [future.result() for future in stream.submit_frames(frames)]
    return [result.placements[0].asset if result.placements else None for result in results]


def count_matches(client, model, assets):
    predictions = predict_assets(client, model, list(map(create_view_frame, assets)))
    return sum(actual == expected for actual, expected in zip(predictions, assets, strict=True))


def rank_shown_assets(client, model, size):
    """Replay SHOWN_ASSETS as a designer's work, and return the ranking at each frame."""
    rankings = []
    with client.placement.open_stream(model, suggestions_only=True) as stream:
        for asset in SHOWN_ASSETS:
            frame = Frame(create_gradient_image(asset, size), None, kind=FRAME_KIND_VIEW)
            assert not stream.predict_placements(frame)
            ranking = stream.request_suggestions((0, 0, 0)).result().ranked_assets
            rankings.append([ranking[name] for name in stream.categories])
            stream.add_objects([SceneObject(asset, (0, 0, 0))] if asset else [])
    return np.array(rankings)


def test_model_learns_from_the_frames(client, model):
    log_loss = train_colour_model(client)[0].metrics[0]
    assert log_loss.value < log_loss.baselines["markov_chain"] / 4
    assert count_matches(client, model, ["oak", None, "rock", "rock", None] * 8) >= 37
    with client.placement.open_stream(model) as stream:
        assert (stream.frame_spec.width, stream.frame_spec.height, stream.frame_spec.interval) == (
            32,
            24,
            0.5,
        )
        placement = stream.predict_placements(create_view_frame("oak"))[0]
    assert (placement.position, placement.yaw, placement.scale, placement.category) == (
        None,
        1.5,
        2,
        "scenery",
    )


def test_evaluation_skips_unknown_assets(server, model, tmp_path):
    write_colour_recording(tmp_path, [None, "oak", "rock", "reed"], 60, seed=1)
    result = server.run_command("placement", "evaluate", model, tmp_path, "--json")
    report = json.loads(result.stdout)
    assert report["accuracy"] > 0.95 > report["baselines"]["markov_chain"]["accuracy"]
    assert "whose assets the model does not know" in result.stderr


@pytest.mark.parametrize(("frame_rate", "density"), [(2, 1), (90, 1), (30, 3), (2, 0.5), (2, 0)])
def test_count_follows_game_time_and_density_but_not_the_frame_rate(client, model, frame_rate, density):
    frames = [create_view_frame("oak", time=index / frame_rate) for index in range(10 * frame_rate)]
    assets = predict_assets(client, model, frames, density=density)
    assert len(assets) - assets.count(None) == pytest.approx(20 * density, rel=0.1)


def test_agents_are_independent_of_batching_and_repeat_with_a_seed(client, model):
    # Halfway between two colours, the model is unsure.
    image = (
        create_image("oak", np.random.default_rng(0)) // 2
        + create_image("rock", np.random.default_rng(1)) // 2
    )
    frames = [Frame(image, None, kind=FRAME_KIND_VIEW, agent_id=index // 60) for index in range(180)]
    together = predict_assets(client, model, frames, seed=1)
    assert together[60:120] == predict_assets(client, model, frames[60:120], seed=1)
    assert together != predict_assets(client, model, frames, seed=2)


def test_regions_and_footprints_apply_to_the_aim_point(client, model):
    frames = [create_view_frame("oak", x + 1) for x in range(0, 90, 10)]
    assets = predict_assets(
        client,
        model,
        frames,
        populate_regions=[Region.create_square(10, 0, 100)],
        excluded_regions=[Region.create_square(30, 0, 10)],
        objects=[SceneObject("house", (66, 0, 1), footprint_radius=6)],
    )
    assert [index for index, asset in enumerate(assets) if asset] == [1, 2, 4, 5, 8]


def test_asset_filter_leaves_out_the_other_assets(client, model):
    frames = list(map(create_view_frame, ["oak", "rock"] * 5))
    assert set(predict_assets(client, model, frames, asset_filter=["oak"])) == {"oak", None}


def test_stationary_camera_places_again_only_after_a_rejection(client, model):
    with client.placement.open_stream(model) as stream:
        (placement,) = [
            item for _ in range(10) for item in stream.predict_placements(create_view_frame("oak", 5))
        ]
        stream.reject_placement(placement.id)
        assert sum(len(stream.predict_placements(create_view_frame("oak", 5))) for _ in range(10)) == 1


def test_invalid_frame_leaves_the_stream_open(client, model):
    with client.placement.open_stream(model) as stream:
        with pytest.raises(InvalidInputError, match="FRAME_KIND_VIEW"):
            stream.predict_placements(
                Frame(np.zeros((4, 4, 3), np.uint8), Camera.create_top_down((0, 9, 0), 8))
            )
        with pytest.raises(InvalidInputError, match="time must be finite"):
            stream.predict_placements(create_view_frame("oak", time=math.nan))
        assert stream.predict_placements(create_view_frame("oak"))


def test_suggestion_is_a_preview_at_the_cursor(client, model):
    with client.placement.open_stream(model, suggestions_only=True) as stream:
        assert not stream.request_suggestions((1, 2, 3), 5).result().ranked_assets
        stream.predict_placements(create_view_frame("rock"))
        result = stream.request_suggestions((1, 2, 3), 5).result()
    assert list(result.ranked_assets) == ["rock", "oak"]
    assert [(item.asset, item.position) for item in result.placements] == [("rock", (1, 2, 3))]


def test_agents_populate_a_scene_by_the_colour_of_its_ground(client, model):
    scene = Scene(Terrain(256, np.zeros((65, 65), np.float32), np.uint8([[COLORS["rock"]]])), [])
    mask = Region(0, 0, 64, np.pad(np.ones((1, 1), bool), ((1, 2), (1, 2))))
    objects = populate_scene(client, model, scene, mask, agent_count=4, path="generated")
    assert Counter(item.asset for item in objects)["rock"] > 5
    assert mask.contains(*get_ground_positions(objects).T).all()


@pytest.mark.extended
def test_base_model_gains_an_asset_and_keeps_the_old_ones(client, model, tmp_path):
    write_colour_recording(tmp_path, [None, "reed"], 100, seed=2)
    job = client.placement.train_model("more-colours", build_dataset([tmp_path]), base_model=model)
    assert count_matches(client, job.model, ["reed", None] * 20) >= 36
    assert count_matches(client, job.model, ["oak", "rock", "rock", None] * 10) >= 36
    (path,) = client.placement.plan_camera_paths([], None, kind="recorded", model=job.model)
    assert len(path) == 700


@given(strategies.integers(1, 200), strategies.integers(1, 150))
def test_bottom_up_rgba_frame_is_prepared_like_an_upright_rgb_one(width, height):
    pixels = np.asarray(PIL.Image.linear_gradient("L").resize((width, height)).convert("RGBA")).copy()
    pixels[..., 0] = 0
    message = encode_image(pixels[::-1])
    message.bottom_row_first = True
    actual, expected = (prepare_image(item, (64, 48)) for item in (message, encode_image(pixels[..., :3])))
    assert actual.shape == (48, 64, 3)
    # Unequal rows differ by up to one source row, where their boundaries are rounded.
    np.testing.assert_allclose(actual, expected.astype(float), atol=1 + 256 / height)


def test_served_ranking_equals_that_of_training(client, model, tmp_path):
    client.models.pull_model(model, tmp_path / "model")
    expected = predict_actions(tmp_path / "model")[:, 1:]
    expected /= expected.sum(axis=1, keepdims=True)
    tolerance = 1e-4 if client.get_server_info().device == "cpu" else 2e-2  # A GPU serves in float16.
    assert np.allclose(rank_shown_assets(client, model, (64, 48)), expected, atol=tolerance)


@pytest.mark.parametrize("name", ["cnn-gru-1", "vgg16-rnn-1"])
def test_saved_model_gives_its_expected_outputs(name):
    expected = json.loads((SAVED_DIRECTORY / f"{name}.json").read_text())
    assert np.allclose(predict_actions(SAVED_DIRECTORY / name), expected, atol=1e-4)


@pytest.mark.extended
def test_vgg16_rnn_trains_and_serves_with_a_narrow_backbone(client, tmp_path):
    client.models.push_model("narrow", SAVED_DIRECTORY / "vgg16-rnn-1")
    expected = predict_actions(SAVED_DIRECTORY / "vgg16-rnn-1")[:, 1:]
    expected /= expected.sum(axis=1, keepdims=True)
    assert np.allclose(rank_shown_assets(client, "narrow", (224, 224)), expected, atol=1e-3)
    write_colour_recording(tmp_path, [None, "oak", "reed"], 120)
    log_loss = client.placement.train_model("narrow", build_dataset([tmp_path]), base_model="narrow").metrics[
        0
    ]
    assert log_loss.value < log_loss.baselines["markov_chain"] / 2


@pytest.mark.extended
def test_kart_recording_trains_with_three_steering_classes(server, client):
    result = server.run_command(
        *("placement", "train", require_shared_path("placement/kart"), "--name", "kart", "--arch", "cnn-gru"),
        *(
            "--action-column",
            "stick_x",
            "--action-thresholds",
            "-0.25,0.25",
            "--action-names",
            "left,none,right",
        ),
    )
    assert "skipped 4 of 278 frames with a blank image: frames" in result.stderr
    with client.placement.open_stream("kart") as stream:
        assert set(stream.categories) == {"left", "right"}
