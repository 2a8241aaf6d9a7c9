"""Recordings as arrays with one row per view frame."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError
from playsmith.images import decode_image
from playsmith.v1.placement_pb2 import FRAME_KIND_VIEW
from playsmith_server.tasks.placement.actions.config import (
    ASSET_HISTORY_LENGTH,
    NO_ACTION,
    Architecture,
    prepare_image,
)
from playsmith_server.tasks.placement.actions.networks import ActionNetwork
from playsmith_server.tasks.placement.actions.vgg16 import FeatureExtractor
from playsmith_server.tasks.placement.dataset import UploadedRecording
from playsmith_server.training.context import JobContext

UNKNOWN_ACTION = -1

_FRAME_BATCH_SIZE = 16
# A longer gap between frames is a pause, and says nothing about the frame rate.
_MAX_INTERVAL_SECONDS = 10


@dataclass(frozen=True)
class Sequences:
    # Pixels, or the backbone's features.
    inputs: Array
    actions: Array
    # Whether a frame is the first of its sequence.
    is_start: Array

    def __len__(self) -> int:
        return len(self.actions)

    def concatenate(self, other: Self) -> "Sequences":
        return Sequences(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


class WindowReader:
    """Gives a network each frame's window, as a stream would."""

    def __init__(self, sequences: Sequences) -> None:
        self._inputs = sequences.inputs
        indices = np.arange(len(sequences))
        self._starts = np.maximum.accumulate(np.where(sequences.is_start, indices, 0))
        self.previous_actions = np.where(sequences.is_start, NO_ACTION, np.roll(sequences.actions, 1).clip(0))
        is_placed = self.previous_actions != NO_ACTION
        # Index i is the recording's i-th placement, and index 0 is padding.
        self._placed_assets = np.concatenate([[NO_ACTION], self.previous_actions[is_placed]])
        self._placement_counts = np.cumsum(is_placed)

    def predict_actions(self, network: ActionNetwork, frames: Array) -> torch.Tensor:
        """Return log probabilities. A frame that several windows share is encoded once."""
        starts = self._starts[frames, None]
        offsets = frames[:, None] + np.arange(1 - network.window_length, 1)
        windows = np.maximum(offsets, starts)
        unique_frames, positions = np.unique(windows, return_inverse=True)
        placements = self._placement_counts[frames, None] - np.arange(ASSET_HISTORY_LENGTH)
        inputs, window_positions, is_in_sequence, previous_actions, asset_history = (
            torch.from_numpy(array).to(network.head.output.weight.device)
            for array in (
                self._inputs[unique_frames],
                positions.reshape(windows.shape),
                offsets >= starts,
                self.previous_actions[windows],
                self._placed_assets[placements * (placements > self._placement_counts[starts])],
            )
        )
        embeddings = torch.nn.functional.embedding(window_positions, network.encoder(inputs))
        return network.head(embeddings * is_in_sequence.unsqueeze(2), previous_actions, asset_history)

    @torch.no_grad()
    def predict_all_actions(self, network: ActionNetwork, frames: Array) -> Array:
        batches = np.array_split(frames, len(frames) // 512 + 1)
        return torch.cat([self.predict_actions(network, batch) for batch in batches]).cpu().numpy()


def read_sequences(
    recordings: Sequence[UploadedRecording],
    assets: Sequence[str],
    architecture: Architecture,
    backbone: FeatureExtractor | None,
    context: JobContext,
) -> tuple[Sequences, float]:
    """Return the view frames, and the mean time between them in seconds."""
    frame_count = sum(recording.view_frame_count for recording in recordings)
    if backbone:
        inputs: Array = np.empty((frame_count, backbone.feature_count), np.float16)
    else:
        inputs = np.empty((frame_count, *architecture.input_size[::-1], 3), np.uint8)
    action_indices = {asset: index + 1 for index, asset in enumerate(assets)}
    actions: list[int] = []
    sequence_keys, times = [], []
    for recording_index, recording in enumerate(recordings):
        # In reverse, so that a frame's first action remains.
        actions_by_frame = {
            frame_id: action_indices.get(item.asset, UNKNOWN_ACTION)
            for frame_id, item in recording.actions[::-1]
        }
        frames = (frame for frame in recording.iterate_frames() if frame.kind == FRAME_KIND_VIEW)
        while batch := list(itertools.islice(frames, _FRAME_BATCH_SIZE)):
            stage = "Computing VGG16 features" if backbone else "Decoding frames"
            context.report_progress(stage, len(actions) / frame_count)
            images = [prepare_image(frame.image, architecture.input_size) for frame in batch]
            rows = backbone.compute_features(images) if backbone else images
            inputs[len(actions) : len(actions) + len(batch)] = rows
            actions += (actions_by_frame.get(frame.id, NO_ACTION) for frame in batch)
            sequence_keys += [(recording_index, frame.agent_id) for frame in batch]
            times += [frame.time if frame.HasField("time") else np.nan for frame in batch]
    is_start = np.count_nonzero(np.diff(np.reshape(sequence_keys, (-1, 2)), axis=0, prepend=-1), axis=1) > 0
    gaps = np.diff(times)[~is_start[1:]]
    gaps = gaps[(gaps >= 0) & (gaps <= _MAX_INTERVAL_SECONDS)]
    return Sequences(inputs, np.array(actions, np.int64), is_start), float(gaps.mean()) if gaps.any() else 1.0


def get_frame_size(recordings: Sequence[UploadedRecording]) -> tuple[int, int]:
    """Return the width and height of the first view frame."""
    for recording in recordings:
        for frame in recording.iterate_frames():
            if frame.kind == FRAME_KIND_VIEW:
                height, width = decode_image(frame.image).shape[:2]
                return width, height
    raise InvalidInputError(
        "Action models learn from view frames, and the data has none. Record some with `placement edit`."
    )
