"""Converts replays into the files that training and evaluation read, in parallel and with a cache."""

import contextlib
import hashlib
import multiprocessing
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import zstandard
from google.protobuf.message import DecodeError

from playsmith.buildings.replay import import_parser, parse_replay, read_replay_bytes
from playsmith.buildings.replay_files import EVALUATION_LISTS, TRAINING_LISTS, find_replays
from playsmith.buildings.samples import extract_samples
from playsmith.buildings.tilesets import Tilesets, read_tilesets
from playsmith.datasets import Dataset, ProgressCallback, ignore_progress
from playsmith.errors import InvalidInputError, PlaysmithError
from playsmith.files import PathLike, get_home_directory, write_file
from playsmith.v1.buildings_pb2 import SampleChunk

# Part of each cache key. Increment it when extraction changes.
SAMPLE_FORMAT_VERSION = 2

_FILE_BYTES = 2 * 2**20
_BATCH_SIZE = 100


class _Extraction(NamedTuple):
    # A compressed SampleChunk with the games, and no map.
    games: bytes = b""
    map_hash: str = ""
    # Why the replay gives no samples.
    error: str = ""


class _SampleCache:
    """Holds a compressed SampleChunk per replay and per map."""

    def __init__(self, tilesets: Tilesets) -> None:
        self._tilesets = tilesets
        self._directory = get_home_directory() / "cache" / "buildings"
        self._key_prefix = bytes([SAMPLE_FORMAT_VERSION]) + tilesets.compute_digest()

    def get_path(self, key: str) -> Path:
        return self._directory / key[:2] / f"{key}.zst"

    def extract_batch(self, paths: Sequence[Path]) -> list[_Extraction]:
        return [self._extract_replay(path) for path in paths]

    def _extract_replay(self, path: Path) -> _Extraction:
        try:
            data = read_replay_bytes(path)
        except (PlaysmithError, OSError) as error:
            return _Extraction(error=str(error))
        cache_path = self.get_path(hashlib.sha256(self._key_prefix + data).hexdigest())
        # A missing or damaged entry is extracted again.
        with contextlib.suppress(OSError, IndexError, DecodeError, zstandard.ZstdError):
            games = cache_path.read_bytes()
            map_hash = SampleChunk.FromString(zstandard.decompress(games)).games[0].map_hash
            if self.get_path(map_hash).exists():
                return _Extraction(games, map_hash)
        try:
            chunk = extract_samples(parse_replay(data), self._tilesets)
        except (PlaysmithError, import_parser().DamagedReplayError) as error:
            return _Extraction(error=str(error))
        if not chunk.games:
            return _Extraction(error="No human player builds anything.")
        map_hash = chunk.games[0].map_hash
        if not self.get_path(map_hash).exists():
            write_file(self.get_path(map_hash), _compress_chunk(SampleChunk(maps=chunk.maps)))
        games = _compress_chunk(SampleChunk(games=chunk.games))
        write_file(cache_path, games, durable=False)
        return _Extraction(games, map_hash)


def _compress_chunk(chunk: SampleChunk) -> bytes:
    return zstandard.ZstdCompressor(write_checksum=True).compress(chunk.SerializeToString(deterministic=True))


def _iterate_extractions(cache: _SampleCache, paths: list[Path], worker_count: int) -> Iterator[_Extraction]:
    batches = [paths[start : start + _BATCH_SIZE] for start in range(0, len(paths), _BATCH_SIZE)]
    if min(worker_count, len(batches)) == 1:
        for batch in batches:
            yield from cache.extract_batch(batch)
        return
    executor = ProcessPoolExecutor(min(worker_count, len(batches)), multiprocessing.get_context("spawn"))
    try:
        for extractions in executor.map(cache.extract_batch, batches):
            yield from extractions
    finally:
        executor.shutdown(cancel_futures=True)


def build_dataset(
    sources: Sequence[PathLike],
    on_progress: ProgressCallback = ignore_progress,
    *,
    tilesets: PathLike | None = None,
    for_evaluation: bool = False,
    worker_count: int = 1,
) -> Dataset:
    """Read replays, directories of replays and `.list` files. `Dataset.warnings` lists the skipped files.

    In a directory that has them, `train.list` and `valid.list` select the replays, or `test.list` with
    `for_evaluation`. A `worker_count` above 1 spawns processes, so the calling script needs a `__main__`
    guard.
    """
    import_parser()
    replays = find_replays(sources, EVALUATION_LISTS if for_evaluation else TRAINING_LISTS)
    if not for_evaluation:
        replays = {path: name for path, name in replays.items() if name not in EVALUATION_LISTS}
        if not replays:
            raise InvalidInputError("test.list is for evaluation. Train on train.list, or on its directory.")
    cache = _SampleCache(read_tilesets(tilesets))
    dataset = Dataset()
    # Concatenated Zstandard frames are one stream, and concatenated messages are one message.
    pending_files: dict[str, bytearray] = defaultdict(bytearray)
    map_hashes = set()

    def append_chunk(prefix: str, data: bytes) -> None:
        pending_files[prefix] += data
        if len(pending_files[prefix]) >= _FILE_BYTES:
            dataset.add_file(f"{prefix}/{len(dataset.files)}", bytes(pending_files.pop(prefix)))

    extractions = _iterate_extractions(cache, list(replays), worker_count)
    for index, ((path, list_name), extraction) in enumerate(zip(replays.items(), extractions, strict=True)):
        on_progress("Reading replays", index / len(replays))
        if extraction.error:
            dataset.warnings.append(f"Skipped {path}. {extraction.error}")
            continue
        if extraction.map_hash not in map_hashes:
            map_hashes.add(extraction.map_hash)
            append_chunk("maps", cache.get_path(extraction.map_hash).read_bytes())
        append_chunk(list_name if list_name in TRAINING_LISTS else "games", extraction.games)
    if not map_hashes:
        raise InvalidInputError(f"None of the {len(replays)} files gave a sample. {dataset.warnings[0]}")
    for prefix, data in pending_files.items():
        dataset.add_file(f"{prefix}/{len(dataset.files)}", bytes(data))
    return dataset
