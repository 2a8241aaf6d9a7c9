"""Installs Playsmith as users do, into new environments outside the checkout."""

import os
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.buildings import games
from tests.requirements import REPOSITORY_DIRECTORY, require_program

pytestmark = pytest.mark.extended

UV = (sys.executable, "-m", "uv")
DEMO_IMAGE = Path("playsmith-demo", "new-after-ground.png")


def run_program(*command, directory, expected_status=0, **variables):
    """Return the output of a program that cannot import the checkout."""
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PLAYSMITH"))
    }
    environment.update(variables, PLAYSMITH_HOME=str(directory / "home"))
    if links := environment.get("PIP_FIND_LINKS"):
        environment["UV_FIND_LINKS"] = ",".join(links.split())
    result = subprocess.run(
        command, cwd=directory, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert result.returncode == expected_status, result.stdout
    assert "Traceback" not in result.stdout
    return result.stdout


@dataclass(frozen=True)
class Installation:
    directory: Path

    def run_program(self, name, *arguments, **options):
        program = self.directory / ".venv" / ("Scripts" if os.name == "nt" else "bin") / name
        return run_program(program, *arguments, directory=self.directory, **options)

    def list_versions(self):
        lines = run_program(
            *UV, "pip", "freeze", "--quiet", "--python", ".venv", directory=self.directory
        ).splitlines()
        return dict(line.split("==") for line in lines if "==" in line)

    def inspect_replay(self, **options):
        replays = games.write_scripted_games(self.directory / "replays", [0])
        return self.run_program("playsmith", "buildings", "inspect", replays, **options)

    def check_demo_and_parser(self):
        assert "Wrote" in self.run_program("playsmith", "demo")
        assert (self.directory / DEMO_IMAGE).is_file()
        assert "10 build orders" in self.inspect_replay()


def install_package(directory, url, extras="", *options, **variables):
    run_program(*UV, "venv", "--python", sys.executable, directory=directory)
    constraints = REPOSITORY_DIRECTORY / "constraints.txt"
    arguments = ("--python", ".venv", "--constraint", constraints, *options, f"playsmith[{extras}] @ {url}")
    run_program(*UV, "pip", "install", *arguments, directory=directory, **variables)
    return Installation(directory)


def copy_repository(directory):
    """Copy the tracked files with their uncommitted changes, and nothing that a build left."""
    for name in run_program("git", "ls-files", "-z", directory=REPOSITORY_DIRECTORY).split("\0")[:-1]:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY_DIRECTORY / name, directory / name)
    return directory


@pytest.fixture(scope="module")
def urls(tmp_path_factory):
    directory = copy_repository(tmp_path_factory.mktemp("source"))
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for arguments in (["init"], ["add", "."], ["commit", "--message", "Test"]):
        run_program("git", *identity, *arguments, directory=directory)
    run_program(*UV, "build", directory=directory)
    return {
        "wheel": next(directory.glob("dist/*.whl")).as_uri(),
        "source archive": next(directory.glob("dist/*.tar.gz")).as_uri(),
        "git": f"git+{directory.as_uri()}",
    }


def test_plain_install_is_light_and_names_missing_extras(urls, tmp_path, server):
    installation = install_package(tmp_path, urls["wheel"])
    assert installation.list_versions().keys().isdisjoint({"torch", "numba", "scipy", "gradio", "panda3d"})
    assert "10 build orders" in installation.inspect_replay()
    assert "architecture" in installation.run_program(
        "playsmith", "models", "list", "--connection-file", server.connection_file
    )
    for extra, arguments in (
        ("server", ["serve", "--port", "0"]),
        ("server", ["models", "list"]),
        ("panda3d", ["demo"]),
        ("playground", ["playground", "--no-browser"]),
        (
            "malmo",
            ["eraser", "collect", "--output", "pairs", "--count", "1", "--malmo-port", str(server.port)],
        ),
    ):
        assert f"`{extra}` extra" in installation.run_program("playsmith", *arguments, expected_status=1)


def test_wheel_holds_the_playground(urls, tmp_path):
    installation = install_package(tmp_path, urls["wheel"], "playground")
    installation.run_program(
        "python", "-c", "from playsmith_cli.playground import page; page.create_app(None)"
    )


def test_install_without_a_compiler_lacks_only_replays(tmp_path):
    source = copy_repository(tmp_path / "source")
    installation = install_package(tmp_path, source.as_uri(), CC="false", CXX="false")
    assert "compiler" in installation.inspect_replay(expected_status=1)
    assert "72 rows" in installation.run_program(
        "playsmith", "cards", "inspect", source / "examples" / "cards.csv"
    )


def test_lower_bounds_work(urls, tmp_path):
    """Every direct dependency but PyTorch, which constraints.txt pins, is at its oldest declared version."""
    project = tomllib.loads((REPOSITORY_DIRECTORY / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    requirements = [*project["dependencies"], *extras["server"], *extras["panda3d"]]
    installation = install_package(
        tmp_path, urls["wheel"], "server,panda3d", "--resolution", "lowest-direct", *requirements
    )
    versions = installation.list_versions()
    for name in ("grpcio", "protobuf"):
        [bound] = [item.removeprefix(f"{name}>=") for item in requirements if item.startswith(f"{name}>=")]
        assert f"{versions[name]}.".startswith(f"{bound}.")
    installation.check_demo_and_parser()


@pytest.mark.parametrize("source", ["wheel", "source archive", "git"])
def test_demo_runs_and_a_replay_parses(urls, source, tmp_path):
    install_package(tmp_path, urls[source], "server,panda3d").check_demo_and_parser()


def test_make_demo(tmp_path):
    run_program(
        require_program("make"), "demo", f"PYTHON={sys.executable}", directory=copy_repository(tmp_path)
    )
    assert (tmp_path / DEMO_IMAGE).is_file()
