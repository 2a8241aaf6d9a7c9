import runpy
import sys

import pytest

from tests.requirements import REPOSITORY_DIRECTORY

EXAMPLE_PATHS = sorted((REPOSITORY_DIRECTORY / "examples").glob("*.py"))


@pytest.mark.parametrize("path", EXAMPLE_PATHS, ids=lambda path: path.name)
def test_example_runs_without_arguments(path, user_directory, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(path)])
    runpy.run_path(str(path), run_name="__main__")
    output = capsys.readouterr().out
    assert output.strip()
    # An example writes only into a new temporary directory, whose path it prints.
    for directory in user_directory.iterdir():
        assert directory.name in output
        assert any(directory.iterdir())
