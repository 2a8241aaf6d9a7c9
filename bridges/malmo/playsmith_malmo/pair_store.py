"""The output directory of a collection: with/, without/ and manifest.csv."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from playsmith.delimited import format_table, read_table
from playsmith.eraser.dataset import MANIFEST_FILE_NAME, WITH_DIRECTORY_NAME, WITHOUT_DIRECTORY_NAME
from playsmith.errors import InvalidInputError
from playsmith.files import stage_path, write_file
from playsmith.images import Pixels, encode_png
from playsmith_malmo.mission import Pose

_POSE_COLUMNS = ("x", "y", "z", "yaw", "pitch")
_COLUMNS = ("id", "site", *_POSE_COLUMNS, "mobs")


class Pair(NamedTuple):
    without_mobs: Pixels
    with_mobs: Pixels
    view: Pose
    mobs: list[str]


class PairStore:
    """Adds pairs after those that are there. Pairs that the user has deleted leave gaps in the ids."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._manifest_path = directory / MANIFEST_FILE_NAME
        self._manifest = self._normalize_manifest()
        without_names, with_names = (
            {path.stem for path in (directory / name).glob("*.png")}
            for name in (WITHOUT_DIRECTORY_NAME, WITH_DIRECTORY_NAME)
        )
        self.pair_count = len(without_names & with_names)
        names = (*self._manifest["id"], *without_names, *with_names)
        self.next_id = 1 + max((int(name) for name in names if name.isdecimal()), default=-1)
        for name in set(self._manifest["id"][-1:]) & (without_names - with_names):
            # The last run was killed between the two renames of its last pair.
            self._get_frame_path(WITHOUT_DIRECTORY_NAME, name).unlink()

    def add_pair(self, pair: Pair) -> None:
        name, view = f"{self.next_id:04}", pair.view
        cells = {"id": name, "site": f"x{view.x}z{view.z}", **vars(view), "mobs": " ".join(pair.mobs)}
        with self._manifest_path.open("a", encoding="utf-8", newline="") as file:
            file.write(",".join(str(cells.get(column, "")) for column in self._manifest) + "\n")
        with (
            stage_path(self._get_frame_path(WITH_DIRECTORY_NAME, name)) as with_path,
            stage_path(self._get_frame_path(WITHOUT_DIRECTORY_NAME, name)) as without_path,
        ):
            with_path.write_bytes(encode_png(pair.with_mobs))
            without_path.write_bytes(encode_png(pair.without_mobs))
        self.pair_count += 1
        self.next_id += 1

    def _get_frame_path(self, directory_name: str, name: str) -> Path:
        return self._directory / directory_name / f"{name}.png"

    def _normalize_manifest(self) -> dict[str, list[Any]]:
        """Rewrite the manifest in the format of appended rows, which a spreadsheet may have changed."""
        columns: dict[str, list[Any]] = {column: [] for column in _COLUMNS}
        if self._manifest_path.exists():
            table = read_table(self._manifest_path, _COLUMNS)
            columns |= table.columns | table.parse_numbers(_POSE_COLUMNS)
        write_file(self._manifest_path, format_table(list(columns), zip(*columns.values(), strict=True)))
        return columns


@contextlib.contextmanager
def open_pair_store(directory: Path) -> Iterator[PairStore]:
    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(directory / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise InvalidInputError(f"Another collection is writing to {directory}.") from None
    with lock:
        yield PairStore(directory)
