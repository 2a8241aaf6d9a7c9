"""Finds the frames of a recording that training cannot use, and reports them by file name."""

import contextlib
import io
import math
import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import PIL.Image

from playsmith.arrays import Array
from playsmith.errors import NotFoundError, PlaysmithError
from playsmith.images import Pixels, convert_to_pixels, encode_png, read_image
from playsmith.placement.camera import Camera
from playsmith.placement.frame import decode_depth
from playsmith.placement.recording import RecordedFrame, read_image_message
from playsmith.v1 import placement_pb2
from playsmith.v1.common_pb2 import Image
from playsmith.v1.placement_pb2 import FRAME_KIND_VIEW

# No model reads view frames at more than this, so larger ones are shrunk before the upload.
_MAX_VIEW_SIDE = 256
# Channel values this close together are one colour, allowing for compression and dithering.
_BLANK_TOLERANCE = 2
# Without a camera pose, a designer who stands still looks like a frozen capture until it lasts this long.
_MAX_REPEATED_FRAMES = 15
_MIN_VISIBLE_DISTANCE, _MIN_VISIBLE_ROTATION = 1.0, 0.05
_MAX_PLAIN_COLORS = 16
_LISTED_FILE_COUNT = 3


@dataclass
class _Run:
    """Consecutive frames with equal pixels, and the camera and depth of the first."""

    pixels: Pixels
    camera: Camera | None
    depth: Array | None
    length: int = 1


class FrameScreener:
    """Reads one source's frames in order. `list_warnings` then describes what was wrong with them."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._frame_count = 0
        self._skipped_files: dict[str, list[Path]] = defaultdict(list)
        # The remaining fields are by frame kind.
        self._files_by_size: dict[int, dict[tuple[int, int], list[Path]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self._runs: dict[int, _Run] = {}
        self._uniform_terrain_files: list[Path] = []

    def read_recorded_frame(self, frame: RecordedFrame) -> placement_pb2.Frame | None:
        """Return None for a frame that is skipped."""
        self._frame_count += 1
        message, depth = frame.to_message(), None
        if frame.depth_path and frame.kind != FRAME_KIND_VIEW:
            try:
                message.depth.CopyFrom(frame.read_depth_message())
                depth = decode_depth(message.depth)
            except (PlaysmithError, OSError):
                self._skipped_files["a missing or damaged depth map"].append(frame.depth_path)
                return None
        return message if self._attach_image(message, frame.image_path, frame.camera, depth) else None

    def read_view_frame(self, path: Path) -> placement_pb2.Frame | None:
        """Read an image that has no camera pose."""
        self._frame_count += 1
        message = placement_pb2.Frame(kind=FRAME_KIND_VIEW)
        return message if self._attach_image(message, path, None, None) else None

    def list_warnings(self) -> list[str]:
        warnings = [
            f"skipped {len(paths):,} of {self._frame_count:,} frames with {fault}: {self._list_files(paths)}"
            for fault, paths in self._skipped_files.items()
        ]
        for kind, files_by_size in self._files_by_size.items():
            (width, height), *other_sizes = sorted(files_by_size, key=lambda size: -len(files_by_size[size]))
            if paths := [path for size in other_sizes for path in files_by_size[size]]:
                warnings.append(
                    f"resized {len(paths):,} of {self._frame_count:,} frames whose image size is not "
                    f"{width}x{height} like the others: {self._list_files(paths)}"
                )
            usable_count = sum(map(len, files_by_size.values()))
            if kind != FRAME_KIND_VIEW and len(self._uniform_terrain_files) == usable_count:
                warnings.append(
                    f"all {usable_count:,} terrain frames are blank, so only heights are learnt: "
                    + self._list_files(self._uniform_terrain_files)
                )
        return [f"{self._directory}: {warning}." for warning in warnings]

    def _attach_image(
        self, message: placement_pb2.Frame, path: Path, camera: Camera | None, depth: Array | None
    ) -> bool:
        fault: str | None
        try:
            image = read_image(path)
        except NotFoundError:
            fault = "a missing image"
        except (PlaysmithError, OSError):
            fault = "a damaged image"
        else:
            pixels = convert_to_pixels(image)[..., :3]
            fault = self._find_fault(message.kind, path, pixels, camera, depth)
        if fault:
            self._skipped_files[fault].append(path)
            return False
        self._files_by_size[message.kind][image.size].append(path)
        if message.kind == FRAME_KIND_VIEW and min(image.size) > _MAX_VIEW_SIDE:
            message.image.CopyFrom(_shrink_image(pixels))
        elif image.format in ("PNG", "JPEG"):
            message.image.CopyFrom(read_image_message(path))
        else:
            message.image.CopyFrom(Image(encoding=Image.ENCODING_PNG, data=encode_png(pixels)))
        return True

    def _find_fault(
        self, kind: int, path: Path, pixels: Pixels, camera: Camera | None, depth: Array | None
    ) -> str | None:
        extrema = np.array(PIL.Image.fromarray(pixels).getextrema())
        if np.ptp(extrema, axis=1).max() <= _BLANK_TOLERANCE:
            # Open water and unpainted ground are one colour too, but are not black and differ from the sky.
            is_ground = np.ones(1, bool) if depth is None else (depth > 0) & np.isfinite(depth)
            shows_horizon = camera and not camera.is_top_down() and 0.1 < is_ground.mean() < 0.9
            if kind == FRAME_KIND_VIEW or shows_horizon or extrema.max() <= _BLANK_TOLERANCE:
                return "a blank image"
            self._uniform_terrain_files.append(path)
            return None
        run = self._runs.get(kind)
        if not run or not np.array_equal(pixels, run.pixels):
            self._runs[kind] = _Run(pixels, camera, depth)
            return None
        run.length += 1
        if camera and run.camera:
            return "a constant image although the camera moved" if _is_frozen(run, camera, depth) else None
        return "a constant image" if run.length > _MAX_REPEATED_FRAMES else None

    def _list_files(self, paths: list[Path]) -> str:
        names = [str(path) for path in paths[:_LISTED_FILE_COUNT]]
        with contextlib.suppress(ValueError):  # On another drive.
            names = [os.path.relpath(name, self._directory) for name in names]
        return ", ".join(names) + (
            f" and {len(paths) - len(names):,} more" if len(paths) > len(names) else ""
        )


def _is_frozen(run: _Run, camera: Camera, depth: Array | None) -> bool:
    """Return whether the image should have changed. A plain or a straight shore looks alike all along."""
    if not run.camera or PIL.Image.fromarray(run.pixels).getcolors(_MAX_PLAIN_COLORS):
        return False
    if np.abs(camera.compute_axes() - run.camera.compute_axes()).max() > _MIN_VISIBLE_ROTATION:
        return True
    if math.dist(camera.position, run.camera.position) < _MIN_VISIBLE_DISTANCE:
        return False
    if depth is None or run.depth is None:
        return not camera.is_top_down()
    return depth.shape != run.depth.shape or not np.allclose(depth, run.depth, rtol=0.01, equal_nan=True)


def _shrink_image(pixels: Pixels) -> Image:
    image, buffer = PIL.Image.fromarray(pixels), io.BytesIO()
    width, height = (round(side * _MAX_VIEW_SIDE / min(image.size)) for side in image.size)
    image.resize((width, height), PIL.Image.Resampling.BOX).save(buffer, "JPEG", quality=95, subsampling=0)
    return Image(encoding=Image.ENCODING_JPEG, data=buffer.getvalue())
