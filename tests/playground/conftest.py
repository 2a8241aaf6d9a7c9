import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.processes import PLAYSMITH, create_environment
from tests.requirements import require_program

TIMEOUT_MILLISECONDS = 120_000
expect.set_options(timeout=TIMEOUT_MILLISECONDS)


@dataclass(frozen=True)
class Playground:
    link: str
    temporary_directory: Path

    @property
    def url(self):
        return self.link.partition("?")[0]


@pytest.fixture(scope="package")
def playground(server, tmp_path_factory):
    directory = tmp_path_factory.mktemp("playground")
    # Gradio would serve this directory's files if the playground did not ignore its variables.
    environment = create_environment(server.home_directory)
    environment.update(TMPDIR=str(directory), GRADIO_ALLOWED_PATHS=str(directory))
    command = [*PLAYSMITH, "playground", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Playground(process.stdout.readline().removeprefix("Open ").strip(), directory)
        finally:
            process.terminate()
    assert process.returncode == 0
    assert not list(directory.glob("playsmith-*"))


@pytest.fixture(scope="package")
def page(playground):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=require_program("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 900}, reduced_motion="reduce")
        page.set_default_timeout(TIMEOUT_MILLISECONDS)
        requested_urls = []
        page.on("request", lambda request: requested_urls.append(request.url))
        page.goto(playground.link)
        yield page
        browser.close()
    assert [url for url in requested_urls if not url.startswith((playground.url, "blob:", "data:"))] == []
