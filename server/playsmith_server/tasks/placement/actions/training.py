"""Trains an action model, from scratch or from a base model."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial import KDTree

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError, check_limit
from playsmith.placement.objects import get_ground_positions
from playsmith_server.storage.model_format import TrainedModel
from playsmith_server.tasks.placement.actions import metrics, vgg16
from playsmith_server.tasks.placement.actions.config import (
    ARCHITECTURE_REVISION,
    ARCHITECTURES,
    NO_ACTION,
    ActionConfig,
)
from playsmith_server.tasks.placement.actions.networks import ActionNetwork, FeatureEncoder
from playsmith_server.tasks.placement.actions.sequences import (
    Sequences,
    WindowReader,
    get_frame_size,
    read_sequences,
)
from playsmith_server.tasks.placement.dataset import UploadedRecording
from playsmith_server.training.context import TrainingContext
from playsmith_server.training.loop import run_training_loop, set_learning_rate

MIN_FRAME_COUNT = 20
MAX_ASSET_COUNT = 2048

_DEFAULT_SECONDS, _MIN_SECONDS = 600, 3
_EPOCH_COUNT, _MIN_STEPS = 30, 200
_RUN_COUNT, _RUN_LENGTH = 12, 8
_LEARNING_RATE, _WEIGHT_DECAY = 2e-3, 0.1
# One block of frames in this many is held out. Single frames would be too like their neighbours.
_VALIDATION_PERIOD = 6
_MAX_VALIDATION_FRAMES = 4096
# A model keeps some runs of frames, which continued training mixes in so as not to forget them.
_REHEARSAL_RUN_COUNT, _REHEARSAL_RUN_LENGTH, _MIN_REHEARSAL_SHARE = 32, 16, 0.3
_POSES_PER_ASSET = 16
# Cohen's kappa between consecutive assets.
_TYPICAL_REPETITION = 0.4


def train_action_model(recordings: Sequence[UploadedRecording], context: TrainingContext) -> TrainedModel:
    architecture = ARCHITECTURES[context.architecture]
    base_weights = context.base_model.load_weights() if context.base_model else {}
    random = np.random.default_rng(context.seed)
    torch.manual_seed(context.seed)
    config = _describe_recordings(recordings, context, random)
    backbone_weights = vgg16.select_weights(base_weights)
    if architecture.has_backbone and not backbone_weights:
        context.report_progress("Downloading VGG16", 0)
        backbone_weights = vgg16.download_weights()
    sequences, interval = read_sequences(
        recordings,
        config.assets,
        architecture,
        vgg16.FeatureExtractor(backbone_weights, context) if backbone_weights else None,
        context,
    )
    if len(sequences) < MIN_FRAME_COUNT or (sequences.actions == NO_ACTION).all():
        raise InvalidInputError(
            f"The data has {len(sequences)} usable view frames, {np.count_nonzero(sequences.actions)} of "
            f"them with a placement, but training needs {MIN_FRAME_COUNT} frames and a placement."
        )
    config = dataclasses.replace(config, interval=interval)
    new_frame_count = len(sequences)
    if "rehearsal.inputs" in base_weights:
        fields = dataclasses.fields(Sequences)
        sequences = sequences.concatenate(
            Sequences(*(base_weights[f"rehearsal.{item.name}"] for item in fields))
        )

    frames = np.arange(len(sequences))
    block_length = np.clip(new_frame_count // (4 * _VALIDATION_PERIOD), 2, 50)
    is_held_out = frames // block_length % _VALIDATION_PERIOD == _VALIDATION_PERIOD - 1
    training_frames, action_count = frames[~is_held_out], len(config.assets) + 1
    network = ActionNetwork(architecture, action_count, sequences.inputs.shape[1])
    _initialize_network(network, sequences, training_frames)
    if base_weights:
        network.import_weights(base_weights)

    reader = WindowReader(sequences)
    rehearsal_frames = training_frames[training_frames >= new_frame_count]
    repeat_count = round(_MIN_REHEARSAL_SHARE * len(training_frames) / max(len(rehearsal_frames), 1))
    sampled_frames = np.concatenate([training_frames, np.tile(rehearsal_frames, repeat_count)])
    _fit_network(network, reader, sequences.actions, sampled_frames, frames[is_held_out], context)

    markov_chain = metrics.fit_markov_chain(
        reader.previous_actions[training_frames], sequences.actions[training_frames], action_count
    )
    scored_frames = np.flatnonzero(is_held_out[:new_frame_count])
    predictions, actions = (
        reader.predict_all_actions(network, scored_frames),
        sequences.actions[scored_frames],
    )
    rehearsal = {f"rehearsal.{name}": array for name, array in vars(_sample_runs(sequences, random)).items()}
    return TrainedModel(
        ARCHITECTURE_REVISION,
        {**network.export_weights(), **backbone_weights, **rehearsal, "markov_chain": markov_chain},
        {"actions": dataclasses.asdict(config)},
        metrics.create_metrics(predictions, markov_chain[reader.previous_actions[scored_frames]], actions),
        {"confusion.png": metrics.plot_confusion(predictions, actions, config.assets)},
    )


def _describe_recordings(
    recordings: Sequence[UploadedRecording], context: TrainingContext, random: np.random.Generator
) -> ActionConfig:
    """Return everything but the interval. A base model's assets keep their indices."""
    width, height = get_frame_size(recordings)
    # Frames are captured at up to twice the input size, so that they are antialiased like the recorded ones.
    scale = min(1, 2 * ARCHITECTURES[context.architecture].input_size[0] / width)
    categories: dict[str, str] = {}
    poses: dict[str, list[list[float]]] = defaultdict(list)
    spacings = []
    if context.base_model:
        base = ActionConfig.load(context.base_model)
        categories.update(zip(base.assets, base.categories, strict=True))
        poses.update(zip(base.assets, base.poses, strict=True))
        spacings += [base.min_spacing] if base.min_spacing else []
    for recording in recordings:
        for _, item in recording.actions:
            categories[item.asset] = item.category or categories.get(item.asset, "")
            poses[item.asset].append(
                [round(value, 3) for value in (item.yaw, item.scale, item.height_offset)]
            )
        if len(positions := np.unique(get_ground_positions(recording.objects), axis=0)) > 1:
            spacings.append(float(np.quantile(KDTree(positions).query(positions, [2])[0], 0.05)))
    check_limit("The asset count", len(categories), MAX_ASSET_COUNT)
    return ActionConfig(
        assets=list(categories),
        categories=list(categories.values()),
        frame_size=[max(1, round(width * scale)), max(1, round(height * scale))],
        interval=1.0,
        min_spacing=min(spacings, default=0.0),
        poses=[random.permutation(poses[asset])[:_POSES_PER_ASSET].tolist() for asset in categories],
    )


@torch.no_grad()
def _initialize_network(network: ActionNetwork, sequences: Sequences, frames: Array) -> None:
    """Start from the actions' frequencies, so that rare assets need no steps to become rare."""
    frequencies = metrics.compute_frequencies(sequences.actions[frames], network.head.output.out_features)
    network.head.output.bias.copy_(torch.from_numpy(np.log(frequencies)))
    network.head.gates.bias[0] = np.log1p(-frequencies[NO_ACTION])
    # The history's initial weights suit a designer who repeats assets, so they shrink for one who does not.
    assets = sequences.actions[frames][sequences.actions[frames] != NO_ACTION]
    repeat_count = np.count_nonzero(assets[1:] == assets[:-1])
    chance_count = np.square(np.bincount(assets)).sum() / max(len(assets), 1)
    repetition = (repeat_count - chance_count) / (len(assets) - chance_count + 1)
    network.head.gates.bias[1:] *= np.clip(repetition / _TYPICAL_REPETITION, 0, 1)
    if isinstance(network.encoder, FeatureEncoder):
        network.encoder.fit_scaler(
            torch.from_numpy(sequences.inputs[frames[:: len(frames) // 2048 + 1]]).float()
        )


def _fit_network(
    network: ActionNetwork,
    reader: WindowReader,
    actions: Array,
    training_frames: Array,
    validation_frames: Array,
    context: TrainingContext,
) -> None:
    network.to(context.device)
    matrices = [parameter for parameter in network.parameters() if parameter.ndim > 1]
    vectors = [parameter for parameter in network.parameters() if parameter.ndim <= 1]
    optimizer = torch.optim.AdamW(
        [{"params": matrices, "weight_decay": _WEIGHT_DECAY}, {"params": vectors, "weight_decay": 0}],
        fused=True,
    )
    random = np.random.default_rng(context.batch_seed)
    # The default limit starts now, because VGG16 features alone can take longer.
    remaining_seconds = context.get_remaining_seconds(math.inf)
    validation_frames = validation_frames[-_MAX_VALIDATION_FRAMES:]

    def run_step(fraction: float) -> dict[str, torch.Tensor]:
        set_learning_rate(optimizer, _LEARNING_RATE, fraction)
        # Runs of consecutive frames share most of their windows.
        starts = random.integers(len(training_frames), size=(_RUN_COUNT, 1))
        frames = training_frames.take(starts + np.arange(_RUN_LENGTH), mode="wrap").ravel()
        targets = torch.from_numpy(actions[frames]).to(context.device)
        loss = torch.nn.functional.nll_loss(reader.predict_actions(network, frames), targets)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        return {"loss": loss.detach()}

    run_training_loop(
        context,
        "Learning the actions",
        network,
        run_step,
        max_steps=max(_MIN_STEPS, _EPOCH_COUNT * len(training_frames) // (_RUN_COUNT * _RUN_LENGTH)),
        max_seconds=_DEFAULT_SECONDS
        if remaining_seconds == math.inf
        else max(remaining_seconds, _MIN_SECONDS),
        optimizers=[optimizer],
        compute_validation_loss=lambda: metrics.compute_log_loss(
            reader.predict_all_actions(network, validation_frames), actions[validation_frames]
        ),
        max_stale_validations=6,
    )


def _sample_runs(sequences: Sequences, random: np.random.Generator) -> Sequences:
    """Return random runs of frames, up to half of which are chosen to show each asset once."""
    runs = np.arange(len(sequences)) // _REHEARSAL_RUN_LENGTH
    shuffled_frames = random.permutation(len(sequences))
    asset_runs = runs[shuffled_frames[np.unique(sequences.actions[shuffled_frames], return_index=True)[1]]]
    candidates = [*asset_runs[: _REHEARSAL_RUN_COUNT // 2], *random.permutation(runs[-1] + 1)]
    frames = np.flatnonzero(np.isin(runs, list(dict.fromkeys(candidates))[:_REHEARSAL_RUN_COUNT]))
    is_start = sequences.is_start[frames] | (np.diff(frames, prepend=-2) > 1)
    return Sequences(sequences.inputs[frames], sequences.actions[frames], is_start)
