"""Camera paths as arrays, and the steps that they consist of."""

import math

import numpy as np

from playsmith.arrays import Array
from playsmith.placement.camera import Camera
from playsmith.placement.vectors import wrap_angle
from playsmith.v1.placement_pb2 import CameraPath

# A track has a row per pose, with these columns. The height is above the ground.
TIME, X, HEIGHT, Z, YAW, PITCH = range(6)
# A step has these values. Turn is the change in the direction of travel, and gaze is the yaw relative to it.
SPEED, TURN, GAZE, STEP_PITCH, STEP_HEIGHT = range(5)
STEP_SIZE = 5

# In metres. A shorter step has no direction.
_MIN_STEP_LENGTH = 1e-3


def decode_track(path: CameraPath) -> Array:
    rows = []
    for pose in path.poses:
        camera = Camera.from_message(pose.camera)
        # The right axis gives the yaw even when the camera looks straight down.
        right, up, forward = camera.compute_axes()
        rows.append(
            (pose.time, *camera.position, math.atan2(-right[2], right[0]), math.atan2(-forward[1], up[1]))
        )
    return np.array(rows).reshape(-1, 6)


def encode_track(track: Array, field_of_view: float) -> CameraPath:
    path = CameraPath()
    for time, x, height, z, yaw, pitch in track.tolist():
        camera = Camera.create_perspective((x, height, z), yaw, pitch, field_of_view)
        path.poses.add(time=time - track[0, TIME], camera=camera.to_message())
    return path


def join_tracks(tracks: list[Array], gap_seconds: float) -> Array:
    """Return one track that jumps from the end of each to the start of the next."""
    joined = np.vstack(tracks)
    gaps = np.concatenate([np.append(gap_seconds, np.diff(track[:, TIME])) for track in tracks])
    joined[:, TIME] = gaps.cumsum()
    return joined


def resample_track(track: Array, interval: float) -> Array:
    """Interpolate poses at equal intervals, in seconds."""
    if not len(track):
        return track
    times = track[0, TIME] + interval * np.arange(int(np.ptp(track[:, TIME]) / interval + 1e-6) + 1)
    columns = [np.unwrap(column) if index == YAW else column for index, column in enumerate(track.T)]
    return np.column_stack([np.interp(times, track[:, TIME], column) for column in columns])


def compute_steps(track: Array) -> Array:
    """Return the step that leads to each pose but the first two."""
    offsets = np.diff(track[:, Z] + 1j * track[:, X])
    # A camera at rest keeps the direction that it had.
    has_direction = np.abs(offsets) >= _MIN_STEP_LENGTH
    headings = np.angle(offsets)[np.maximum.accumulate(np.where(has_direction, np.arange(len(offsets)), 0))]
    speeds = np.abs(offsets) * has_direction / np.diff(track[:, TIME])
    gazes = wrap_angle(track[1:, YAW] - headings)
    return np.column_stack(
        [speeds[1:], wrap_angle(np.diff(headings)), gazes[1:], track[2:, PITCH], track[2:, HEIGHT]]
    )
