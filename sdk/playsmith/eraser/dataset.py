"""Reads directories of frame pairs, and converts them into the files that training reads."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from playsmith.datasets import Dataset, ProgressCallback, ignore_progress
from playsmith.delimited import read_table
from playsmith.eraser.frames import list_image_paths, read_frame
from playsmith.errors import InvalidInputError, NotFoundError
from playsmith.files import PathLike
from playsmith.images import IMAGE_SUFFIXES, Pixels, encode_png
from playsmith.v1.common_pb2 import Image
from playsmith.v1.eraser_pb2 import Sample, SampleChunk

WITH_DIRECTORY_NAME = "with"
WITHOUT_DIRECTORY_NAME = "without"
MANIFEST_FILE_NAME = "manifest.csv"

_CHUNK_BYTES = 4 * 2**20
# With no manifest, each run of consecutive file names counts as a site.
_INFERRED_SITE_COUNT = 16
_MAX_LISTED_NAME_COUNT = 10


class PairPaths(NamedTuple):
    site: str
    without_path: Path
    # None for a background.
    with_path: Path | None = None


def build_dataset(
    directories: PathLike | Iterable[PathLike],
    backgrounds: PathLike | Iterable[PathLike] = (),
    on_progress: ProgressCallback = ignore_progress,
) -> Dataset:
    """Pack pairs and backgrounds for training or evaluation.

    Each of `directories` holds `with/` and `without/`, whose images are matched by name, and optionally a
    `manifest.csv` with the columns `id` and `site`. `backgrounds` are directories of mob-free screenshots.
    """
    pairs = [
        pair._replace(site=f"{index}/{pair.site}")
        for index, directory in enumerate(_list_directories(directories))
        for pair in list_pairs(directory)
    ]
    for directory in _list_directories(backgrounds):
        pairs += [PairPaths("", path) for path in list_image_paths(directory)]
    return pack_pairs(pairs, on_progress)


def list_pairs(directory: Path) -> list[PairPaths]:
    with_paths, without_paths = (
        _index_images(_find_subdirectory(directory, name))
        for name in (WITH_DIRECTORY_NAME, WITHOUT_DIRECTORY_NAME)
    )
    paths = with_paths | without_paths
    if unmatched := [str(paths[key]) for key in sorted(with_paths.keys() ^ without_paths.keys())]:
        raise InvalidInputError(
            f"with/ and without/ must hold the same names, but these have no match: {_list_names(unmatched)}."
        )
    sites = _read_sites(directory, paths.keys())
    # Numeric order keeps the captures of one site adjacent.
    keys = sorted(paths, key=lambda key: (len(key), key))
    return [
        PairPaths(
            sites.get(_normalize_id(key)) or f"run {index * _INFERRED_SITE_COUNT // len(keys)}",
            without_paths[key],
            with_paths[key],
        )
        for index, key in enumerate(keys)
    ]


def pack_pairs(pairs: list[PairPaths], on_progress: ProgressCallback = ignore_progress) -> Dataset:
    dataset, samples, byte_count = Dataset(), [], 0
    for sample in _read_samples(pairs, on_progress):
        samples.append(sample)
        byte_count += sample.ByteSize()
        if byte_count >= _CHUNK_BYTES:
            dataset.add_file(str(len(dataset.files)), SampleChunk(samples=samples))
            samples, byte_count = [], 0
    dataset.add_file(str(len(dataset.files)), SampleChunk(samples=samples))
    return dataset


def _read_samples(pairs: list[PairPaths], on_progress: ProgressCallback) -> Iterator[Sample]:
    size_mismatches = []
    for index, (site, without_path, with_path) in enumerate(pairs):
        on_progress("Reading frames", index / len(pairs))
        without_mobs = read_frame(without_path)
        sample = Sample(name=without_path.name, site=site, without_mobs=_encode_frame(without_mobs))
        if with_path:
            with_mobs = read_frame(with_path)
            if with_mobs.shape[:2] != without_mobs.shape[:2]:
                size_mismatches.append(
                    f"{with_path} ({_format_size(with_mobs)}, against {_format_size(without_mobs)})"
                )
            sample.with_mobs.CopyFrom(_encode_frame(with_mobs))
        yield sample
    if size_mismatches:
        raise InvalidInputError(
            f"These frames differ in size from their match in without/: {_list_names(size_mismatches)}."
        )


def _list_directories(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str) or not isinstance(paths, Iterable) else [*map(Path, paths)]


def _find_subdirectory(directory: Path, name: str) -> Path:
    if not directory.is_dir():
        raise NotFoundError(f"{directory} is not a directory.")
    for path in directory.iterdir():
        if path.name.lower() == name:
            return path
    raise NotFoundError(f"{directory} has no {name}/. Pass the directory that holds with/ and without/.")


def _index_images(directory: Path) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for path in list_image_paths(directory):
        key = path.relative_to(directory).with_suffix("").as_posix().lower()
        if paths.setdefault(key, path) != path:
            raise InvalidInputError(f"{paths[key]} and {path} have the same name. Remove or rename one.")
    return paths


def _read_sites(directory: Path, names: Iterable[str]) -> dict[str, str]:
    path = next((path for path in directory.iterdir() if path.name.lower() == MANIFEST_FILE_NAME), None)
    if path is None:
        return {}
    columns = read_table(path, ("id", "site")).columns
    sites = dict(zip(map(_normalize_id, columns["id"]), map(str.casefold, columns["site"]), strict=True))
    if sites and sites.keys().isdisjoint(map(_normalize_id, names)):
        raise InvalidInputError(
            f"No id in {path} is the name of an image. The first is {columns['id'][0]!r}."
        )
    return sites


def _normalize_id(text: str) -> str:
    """People type a name with its suffix, and spreadsheets remove leading zeros."""
    stem, dot, suffix = text.lower().rpartition(".")
    return (stem if dot + suffix in IMAGE_SUFFIXES else text.lower()).lstrip("0")


def _encode_frame(pixels: Pixels) -> Image:
    return Image(encoding=Image.ENCODING_PNG, data=encode_png(pixels[..., :3]))


def _format_size(pixels: Pixels) -> str:
    return f"{pixels.shape[1]}x{pixels.shape[0]}"


def _list_names(names: list[str]) -> str:
    omitted_count = len(names) - _MAX_LISTED_NAME_COUNT
    return ", ".join(names[:_MAX_LISTED_NAME_COUNT]) + (f" and {omitted_count} more" * (omitted_count > 0))
