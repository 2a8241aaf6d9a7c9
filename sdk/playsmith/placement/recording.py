"""The recording directory: frame files and an append-only `events.jsonl`. See `docs/formats.md`."""

import base64
import contextlib
import dataclasses
import itertools
import json
import math
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import filelock
from google.protobuf import json_format

from playsmith.errors import InvalidInputError, NotFoundError, check_format_version, check_limit
from playsmith.files import MAX_TEXT_FILE_BYTES, PathLike, check_file_exists
from playsmith.images import encode_png
from playsmith.placement.camera import Camera
from playsmith.placement.frame import Frame, encode_depth
from playsmith.placement.objects import SceneObject
from playsmith.placement.region import Region
from playsmith.v1 import placement_pb2
from playsmith.v1.common_pb2 import Image
from playsmith.v1.placement_pb2 import FRAME_KIND_TERRAIN, FRAME_KIND_VIEW, DepthMap, FrameKind

FORMAT_VERSION = 1
EVENTS_FILE_NAME = "events.jsonl"

_FRAME_KINDS = {"terrain": FRAME_KIND_TERRAIN, "view": FRAME_KIND_VIEW}
_FRAME_KIND_NAMES = {kind: name for name, kind in _FRAME_KINDS.items()}


@dataclass(frozen=True)
class RecordedFrame:
    # The position among the recording's frame events, from 0.
    index: int
    session: int
    kind: "FrameKind.ValueType"
    time: float | None
    camera: Camera
    image_path: Path
    depth_path: Path | None
    # Width and height.
    depth_size: tuple[int, int]
    # The y of the ground or water below the camera.
    ground_height: float | None

    def to_message(self) -> placement_pb2.Frame:
        """Return the frame without its image and depth."""
        return placement_pb2.Frame(
            id=self.index, kind=self.kind, time=self.time, camera=self.camera.to_message()
        )

    def read_depth_message(self) -> DepthMap:
        if not self.depth_path:
            raise NotFoundError(f"Frame {self.index} has no depth.")
        width, height = self.depth_size
        return DepthMap(width=width, height=height, data=self.depth_path.read_bytes())

    def read_message(self) -> placement_pb2.Frame:
        """Read the frame's files. The image stays compressed."""
        message = self.to_message()
        message.image.CopyFrom(read_image_message(self.image_path))
        if self.depth_path:
            message.depth.CopyFrom(self.read_depth_message())
        return message


def read_image_message(path: Path) -> Image:
    check_file_exists(path)
    data = path.read_bytes()
    return Image(
        encoding=Image.ENCODING_PNG if data.startswith(b"\x89PNG") else Image.ENCODING_JPEG, data=data
    )


@dataclass
class Recording:
    """The state after all events."""

    directory: Path
    water_level: float | None = None
    # Categories by asset name.
    palette: dict[str, str] = field(default_factory=dict)
    frames: list[RecordedFrame] = field(default_factory=list)
    # By object id.
    objects: dict[str, SceneObject] = field(default_factory=dict)
    finished_regions: list[Region] = field(default_factory=list)
    # By object id: the frame at which it was first placed, or None if the scene already held it.
    placement_frames: dict[str, int | None] = field(default_factory=dict)
    # Suggestions that were turned down, each with its frame.
    rejections: list[tuple[SceneObject, int | None]] = field(default_factory=list)
    excluded_frames: set[int] = field(default_factory=set)
    scene_id: str | None = None
    session_count: int = 0
    # The number of the incomplete last line that a crash left.
    incomplete_line: int | None = None
    # The frame that the next action belongs to.
    _action_frame: RecordedFrame | None = None

    @property
    def events_path(self) -> Path:
        return self.directory / EVENTS_FILE_NAME

    def split_frames(self) -> list[list[RecordedFrame]]:
        """Return the segments between changes of session and the ends of excluded ranges."""
        runs = itertools.groupby(
            self.frames, lambda frame: (frame.session, frame.index in self.excluded_frames)
        )
        return [list(frames) for _, frames in runs]

    def check_frame_range(self, first_frame: int, last_frame: int) -> None:
        if not 0 <= first_frame <= last_frame < len(self.frames):
            raise InvalidInputError(
                f"Frames {first_frame} to {last_frame} are not a range of {self.directory}, which has "
                f"{len(self.frames):,} frames, numbered from 0."
            )

    def apply_event(self, event: dict[str, Any]) -> None:
        action_index = self._action_frame.index if self._action_frame else None
        match event["type"]:
            case "session":
                self.session_count += 1
                self._action_frame = None
                self.scene_id = event.get("scene_id") or self.scene_id
                self.palette.update({item["asset"]: item.get("category", "") for item in event["palette"]})
                if (water_level := _get_optional_number(event, "water_level")) is not None:
                    self.water_level = water_level
            case "frame":
                frame = self._parse_frame(event)
                self.frames.append(frame)
                if frame.kind == FRAME_KIND_VIEW or not (
                    self._action_frame and self._action_frame.kind == FRAME_KIND_VIEW
                ):
                    self._action_frame = frame
            case "place":
                self.objects[event["id"]] = self._parse_object(event["object"])
                self.placement_frames.setdefault(event["id"], action_index)
            case "reject":
                self.rejections.append((self._parse_object(event["object"]), action_index))
            case "exclude":
                self.check_frame_range(event["first_frame"], event["last_frame"])
                self.excluded_frames.update(range(event["first_frame"], event["last_frame"] + 1))
            case "undo":
                self.objects.pop(event["id"], None)
            case "finished_region":
                message = json_format.ParseDict(event["region"], placement_pb2.Region())
                self.finished_regions.append(Region.from_message(message))
            case event_type:
                raise ValueError(f"the event type {event_type!r} is unknown")

    def _parse_frame(self, event: dict[str, Any]) -> RecordedFrame:
        depth = event.get("depth")
        return RecordedFrame(
            index=len(self.frames),
            session=self.session_count,
            kind=_FRAME_KINDS[event["kind"]],
            time=_get_optional_number(event, "time"),
            camera=Camera(**_select_fields(Camera, event["camera"])),
            image_path=self._resolve_path(event["image"]),
            depth_path=self._resolve_path(depth["file"]) if depth else None,
            depth_size=(int(depth["width"]), int(depth["height"])) if depth else (0, 0),
            ground_height=_get_optional_number(event, "ground_height"),
        )

    def _parse_object(self, values: dict[str, Any]) -> SceneObject:
        defaults: dict[str, Any] = {"category": self.palette.get(values["asset"], "")}
        return SceneObject(**(defaults | _select_fields(SceneObject, values)))

    def _resolve_path(self, name: str) -> Path:
        # Frame files are uploaded, so a recording must not name files outside itself.
        path = (self.directory / name).resolve()
        if not path.is_relative_to(self.directory):
            raise ValueError(f"{name!r} is outside the recording")
        return path


def _get_optional_number(event: dict[str, Any], key: str) -> float | None:
    if event.get(key) is None:
        return None
    if not math.isfinite(event[key]):
        raise ValueError(f"{key!r} is not finite")
    return float(event[key])


def _select_fields(dataclass_type: Any, values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key in dataclass_type.__dataclass_fields__}


def is_recording(directory: PathLike) -> bool:
    return (Path(directory) / EVENTS_FILE_NAME).is_file()


def read_recording(directory: PathLike) -> Recording:
    path = Path(directory) / EVENTS_FILE_NAME
    if not is_recording(directory):
        raise NotFoundError(f"{directory} is not a recording: it has no {EVENTS_FILE_NAME}.")
    check_limit(f"The size of {path} in bytes", path.stat().st_size, MAX_TEXT_FILE_BYTES)
    recording = Recording(Path(directory).resolve())
    has_header = False
    content = path.read_bytes()
    complete_content = strip_incomplete_line(content)
    lines = complete_content.splitlines()
    if content[len(complete_content) :].strip():
        recording.incomplete_line = len(lines) + 1
    for line_number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            event = json.loads(line)
            if has_header:
                recording.apply_event(event)
            else:
                check_format_version(path, event["format_version"], FORMAT_VERSION)
                has_header = True
        except KeyError as error:
            raise InvalidInputError(f"{path}, line {line_number}: {error} is missing or unknown.") from None
        except (
            ValueError,
            TypeError,
            AttributeError,
            OverflowError,
            RecursionError,
            json_format.ParseError,
        ) as error:
            raise InvalidInputError(f"{path}, line {line_number}: {str(error).rstrip('.')}.") from None
    return recording


def strip_incomplete_line(content: bytes) -> bytes:
    """Return the events without the incomplete last line that a crash may have left."""
    last_line_start = max(content.rfind(b"\n"), content.rfind(b"\r")) + 1
    with contextlib.suppress(ValueError, RecursionError):
        json.loads(content[last_line_start:])
        return content
    return content[:last_line_start]


class RecordingWriter:
    """Creates a recording or appends to one. `palette` holds categories by asset name.

    `scene_id` identifies the terrain. `previous_state` is the recording as it was on opening.
    """

    def __init__(
        self,
        directory: PathLike,
        palette: dict[str, str] | None = None,
        water_level: float | None = None,
        scene_id: str | None = None,
    ) -> None:
        self._directory = Path(directory)
        (self._directory / "frames").mkdir(parents=True, exist_ok=True)
        # Makes ids and file names unique, even beside those of a session that crashed.
        self._session_id = uuid.uuid4().hex[:8]
        self._id_count = 0
        with contextlib.ExitStack() as resources:
            try:
                resources.enter_context(
                    filelock.FileLock(self._directory / "writer.lock", timeout=0, thread_local=False)
                )
            except filelock.Timeout:
                raise InvalidInputError(f"Another program is recording to {directory}.") from None
            path = self._directory / EVENTS_FILE_NAME
            self._file = resources.enter_context(path.open("ab"))
            # Refuses to append to a damaged file or a newer format.
            self.previous_state = read_recording(directory)
            if scene_id and self.previous_state.scene_id not in (None, scene_id):
                raise InvalidInputError(
                    f"{directory} is a recording of another terrain. Use a new directory."
                )
            self.frame_count = len(self.previous_state.frames)
            content = strip_incomplete_line(path.read_bytes())
            self._file.truncate(len(content))
            if not content.strip():
                self._write_events([{"type": "header", "format_version": FORMAT_VERSION}])
            elif not content.endswith(b"\n"):
                self._file.write(b"\n")
            assets = [{"asset": asset, "category": category} for asset, category in (palette or {}).items()]
            self._write_events(
                [{"type": "session", "palette": assets, "water_level": water_level, "scene_id": scene_id}]
            )
            self._resources = resources.pop_all()

    def add_frame(self, frame: Frame, ground_height: float | None = None) -> None:
        """`ground_height` is the y of the ground or water below the camera."""
        if frame.camera is None:
            raise InvalidInputError(
                "A recorded frame needs a camera. An action table lists images without one."
            )
        stem = f"frames/{self.frame_count:06d}-{self._session_id}"
        event = {
            "type": "frame",
            "kind": _FRAME_KIND_NAMES[frame.kind],
            "time": frame.time,
            "camera": _get_changed_fields(frame.camera),
            "ground_height": ground_height,
            "image": f"{stem}.png",
        }
        (self._directory / f"{stem}.png").write_bytes(encode_png(frame.image))
        if frame.depth is not None:
            depth = encode_depth(frame.depth)
            (self._directory / f"{stem}.depth").write_bytes(depth.data)
            event["depth"] = {"file": f"{stem}.depth", "width": depth.width, "height": depth.height}
        self._write_events([event])
        self.frame_count += 1

    def add_objects(self, objects: Iterable[SceneObject], *, suggested: bool = False) -> list[str]:
        """Record placed objects and return their ids. `suggested` marks accepted suggestions."""
        flags = {"suggested": True} if suggested else {}
        events = [
            {"type": "place", "id": self._create_id(), "object": _get_changed_fields(scene_object), **flags}
            for scene_object in objects
        ]
        self._write_events(events)
        return [str(event["id"]) for event in events]

    def replace_object(self, object_id: str, scene_object: SceneObject) -> None:
        """Change or restore an object, which counts as no new action."""
        self._write_events([{"type": "place", "id": object_id, "object": _get_changed_fields(scene_object)}])

    def reject_objects(self, objects: Iterable[SceneObject]) -> None:
        """Record suggestions that were turned down."""
        self._write_events({"type": "reject", "object": _get_changed_fields(item)} for item in objects)

    def exclude_frames(self, first_frame: int, last_frame: int) -> None:
        """Keep a range of earlier sessions' frames, and the objects placed at them, out of training."""
        self.previous_state.check_frame_range(first_frame, last_frame)
        self._write_events([{"type": "exclude", "first_frame": first_frame, "last_frame": last_frame}])

    def undo_object(self, object_id: str) -> None:
        self._write_events([{"type": "undo", "id": object_id}])

    def add_finished_region(self, region: Region) -> None:
        """Declare that the objects in `region` are complete, so that its empty ground is deliberate."""
        message = region.to_message()
        fields = {descriptor.name: value for descriptor, value in message.ListFields()}
        fields["cells"] = base64.b64encode(message.cells).decode()
        self._write_events([{"type": "finished_region", "region": fields}])

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def _create_id(self) -> str:
        self._id_count += 1
        return f"{self._session_id}-{self._id_count:06d}"

    def _write_events(self, events: Iterable[dict[str, Any]]) -> None:
        self._file.write("".join(json.dumps(event, default=float) + "\n" for event in events).encode())
        self._file.flush()


def _get_changed_fields(instance: Any) -> dict[str, Any]:
    """Return the fields of a dataclass that differ from their defaults."""
    values = ((field, getattr(instance, field.name)) for field in dataclasses.fields(instance))
    return {field.name: value for field, value in values if value != field.default}
