"""Collects the packages of every layer into one distribution, and builds the replay parser."""

import sys
from pathlib import Path

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension, build_ext
from setuptools import find_packages, setup

PACKAGE_ROOTS = {
    "playsmith": "sdk",
    "playsmith_server": "server",
    "playsmith_malmo": "bridges/malmo",
    "playsmith_panda3d": "bridges/panda3d",
    "playsmith_cli": "cli",
}


class BuildReplayParser(build_ext):
    """Links libdeflate, which is faster, where it is installed, and zlib elsewhere."""

    def build_extension(self, extension: Pybind11Extension) -> None:
        if sys.platform == "win32":
            extension.libraries = ["zlib"]
        elif self.compiler.has_function("libdeflate_crc32", libraries=["deflate"]):
            extension.libraries = ["deflate"]
            extension.define_macros.append(("PLAYSMITH_USE_LIBDEFLATE", None))
        else:
            extension.libraries = ["z"]
        super().build_extension(extension)


REPLAY_PARSER = Pybind11Extension(
    "playsmith.buildings._replay_parser",
    sources=sorted(path.as_posix() for path in Path("native").glob("*.cpp")),
    depends=sorted(path.as_posix() for path in Path("native").glob("*.h")),
    cxx_std=17,
    optional=True,  # Without a compiler, everything except reading replays still installs.
)

ParallelCompile().install()
setup(
    packages=[package for root in PACKAGE_ROOTS.values() for package in find_packages(root)],
    package_dir={package: f"{root}/{package}" for package, root in PACKAGE_ROOTS.items()},
    package_data={"": ["py.typed", "*.pyi", "*.css"]},
    ext_modules=[REPLAY_PARSER],
    cmdclass={"build_ext": BuildReplayParser},
)
