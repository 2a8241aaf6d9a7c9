"""Uses each tab in headless Chromium, against a real server."""

import csv
import io
import json
import re
import urllib.error
import urllib.request
import zipfile

import numpy as np
import PIL.Image
import pytest
from playwright.sync_api import expect

from examples.eraser import draw_frame
from examples.levels import create_level
from examples.sprites import create_creature
from playsmith.placement import Scene, write_scene
from playsmith.placement.terrain import Terrain
from playsmith.sprites import build_dataset
from playsmith.v1.jobs_pb2 import JOB_KIND_TRAINING, JobRequest
from playsmith_cli.jobs import describe_state
from tests.buildings import games
from tests.placement.saved_model import create_meadow_frame
from tests.saved_models import store_saved_model

MARKUP = "<b id=injected>${1+1} {{value}} **x**</b>"


@pytest.fixture
def open_tab(server, page):
    """Return a function that opens a task's tab and selects a saved model."""

    def open_task_tab(task):
        model = store_saved_model(server, task, f"playground-{task}")
        page.get_by_role("tab", name="Models").click()
        tab = select_tab(page, task.capitalize())
        dropdown = tab.get_by_label("Model", exact=True)
        expect(dropdown).not_to_have_value("")
        dropdown.click()
        page.get_by_role("option", name=model).click()
        return tab

    return open_task_tab


def select_tab(page, name):
    page.get_by_role("tab", name=name).click()
    return page.get_by_role("tabpanel").locator("visible=true")


def wait_for_summary(tab, pattern):
    """Return the match of the tab's summary. An error notification fails at once."""
    result = tab.locator(".summary").filter(has_text=re.compile(pattern))
    text = result.or_(tab.page.locator(".toast-body.error")).first.inner_text()
    match = re.search(pattern, text)
    assert match, text
    return match


def read_error(page):
    text = page.locator(".toast-body.error").inner_text()
    page.locator(".toast-body.error .toast-close").click()
    expect(page.locator(".toast-body")).to_have_count(0)
    return text


def upload_file(tab, label, path):
    with tab.page.expect_file_chooser() as chooser:
        tab.locator(".block", has=tab.page.get_by_text(label)).last.get_by_text("Click to Upload").click()
    chooser.value.set_files(path)


def download_result(tab):
    with tab.page.expect_download() as download:
        tab.get_by_role("button", name=re.compile(r"Download \S+\.")).click()
    return download.value.path()


def get_status(url, headers=None):
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    )
    try:
        return opener.open(urllib.request.Request(url, headers=headers or {})).status
    except urllib.error.HTTPError as error:
        return error.status


def test_every_route_needs_the_link(playground):
    assert playground.url.startswith("http://127.0.0.1:")
    for path in ("", "?token=wrong", "?token=%C3%A9", "config", "theme.css", "gradio_api/app_id"):
        assert get_status(playground.url + path) == 401
    assert get_status(playground.link) == 200
    assert get_status(playground.link, {"Origin": "http://127.0.0.1:1"}) == 403


def test_only_results_can_be_downloaded(playground, page, server):
    private_path = playground.temporary_directory / "private.txt"
    private_path.write_text("private")
    result_path = next(playground.temporary_directory.glob("playsmith-playground-*")) / "result.txt"
    result_path.write_text("result")
    for path, status in ((result_path, 200), (private_path, 403), (server.connection_file, 403)):
        assert page.request.get(f"{playground.url}gradio_api/file={path}").status == status


def test_models_tab_shows_metrics_and_images_as_text(server, page):
    directory = (
        server.home_directory / "models" / store_saved_model(server, "sprites", "playground-listed") / "1"
    )
    document = json.loads((directory / "model.json").read_text())
    document["metrics"][0]["description"] = MARKUP
    (directory / "model.json").write_text(json.dumps(document))
    PIL.Image.new("RGB", (33, 8)).save(directory / "preview.png")

    select_tab(page, "Jobs")
    tab = select_tab(page, "Models")
    tab.get_by_text("playground-listed (sprites)").click()
    wait_for_summary(tab, "playground-listed@1: sprites")
    expect(tab.get_by_role("cell", name=MARKUP)).to_be_visible()
    expect(tab.locator("figure img")).to_have_js_property("naturalWidth", 33)


def test_jobs_tab_follows_a_job(client, page):
    tab = select_tab(page, "Jobs")
    dataset = build_dataset([create_creature(0)])
    job = client.jobs.start_job(
        JobRequest(kind=JOB_KIND_TRAINING, task="sprites", model="playground-job"), dataset
    )
    row = tab.get_by_role("row").filter(has_text=job.id)
    expect(row).to_contain_text("playground-job")
    client.jobs.cancel_job(job.id)
    expect(row).to_contain_text(describe_state(client.jobs.list_jobs()[-1]))


def test_placement_tab_populates_by_density(open_tab, tmp_path):
    tab = open_tab("placement")
    write_scene(tmp_path, Scene(Terrain(128, np.full((65, 65), 20.0), create_meadow_frame().image, 10), []))
    tab.get_by_role("button", name="Your own scene").click()
    upload_file(tab, "map.json", list(tmp_path.iterdir()))
    expect(tab.get_by_role("cell", name="placements")).to_be_visible()
    counts = []
    for seed, density in (("1", "0.3"), ("2", "1")):
        tab.get_by_label("Seed").fill(seed)
        tab.get_by_label("number input for Density").fill(density)
        tab.get_by_role("button", name="Populate").click()
        counts.append(
            int(wait_for_summary(tab, rf"Placed ([\d,]+) objects with seed {seed}")[1].replace(",", ""))
        )
    assert counts[1] > 2 * counts[0] > 0
    with zipfile.ZipFile(download_result(tab)) as archive:
        assert len(archive.read("new.csv").splitlines()) == counts[1] + 1
        assert "new-after-ground.png" in archive.namelist()


def test_buildings_tab_steps_through_a_replay(open_tab, tmp_path):
    tab = open_tab("buildings")
    upload_file(tab, "Replay", games.write_scripted_games(tmp_path, [1]) / "1.rep")
    assert "Terrain flags are needed" in read_error(tab.page)
    tab.get_by_role("button", name="Tilesets").click()
    upload_file(tab, "cv5 and vf4", games.write_tilesets(tmp_path))
    wait_for_summary(tab, r"The player chose .*: the model's choice 1\.")
    tab.get_by_label("range slider for Build order").fill("3")
    wait_for_summary(tab, "at frame 3,000")
    assert PIL.Image.open(download_result(tab)).size == (16 * games.MAP_SIZE,) * 2


def test_eraser_tab_returns_the_result_of_the_sdk(open_tab, client, tmp_path):
    tab = open_tab("eraser")
    frame = draw_frame(1000)
    frame.save(tmp_path / "frame.png")
    upload_file(tab, "Screenshot", tmp_path / "frame.png")
    wait_for_summary(tab, "Replaced")
    assert np.array_equal(
        PIL.Image.open(download_result(tab)), client.eraser.erase_mobs("playground-eraser", frame)
    )


def test_levels_tab_generates_completes_and_edits(open_tab, tmp_path):
    tab = open_tab("levels")
    tab.get_by_label("Size").fill("30x12")
    tab.get_by_role("button", name="Generate").click()
    wait_for_summary(tab, "Generated 30x12")
    rows = download_result(tab).read_text().splitlines()

    expect(tab.locator(".level img")).to_have_js_property("complete", True)
    box = tab.locator(".level img").bounding_box()
    tab.locator(".level img").click(position={"x": 0.9 * box["width"], "y": box["height"] / 2})
    wait_for_summary(tab, r"Regenerated 8x8 cells at \(22, 2\)")
    assert [row[:22] for row in download_result(tab).read_text().splitlines()] == [row[:22] for row in rows]
    tab.get_by_role("button", name="Undo").click()
    wait_for_summary(tab, "Undone")
    assert download_result(tab).read_text().splitlines() == rows

    draft = str(create_level(100).mask_region(6, 6, 6, 6))
    (tmp_path / "draft.txt").write_text(draft)
    tab.get_by_role("button", name="Your own level").click()
    upload_file(tab, "Level. Cells", tmp_path / "draft.txt")
    wait_for_summary(tab, "Completed draft.txt")
    assert re.fullmatch(re.escape(draft).replace(r"\?", "[^?]"), download_result(tab).read_text().strip())


def test_sprites_tab_repeats_a_seed_and_varies_a_sprite(open_tab, client):
    tab = open_tab("sprites")
    tab.get_by_label("number input for Count").fill("4")
    tab.get_by_label("Seed").fill("5")
    tab.get_by_role("button", name="Generate").click()
    wait_for_summary(tab, "Generated 4 sprites with seed 5")
    sprites = client.sprites.generate_images("playground-sprites", 4, seed=5)
    with zipfile.ZipFile(download_result(tab)) as archive:
        assert np.array_equal(PIL.Image.open(archive.open("sprite-003.png")), sprites[2])

    tab.get_by_label("Seed").fill("6")
    tab.locator(".thumbnail-item").nth(2).click()
    wait_for_summary(tab, "with seed 6")
    variation, *_ = client.sprites.generate_images("playground-sprites", 4, source=sprites[2], seed=6)
    with zipfile.ZipFile(download_result(tab)) as archive:
        assert np.array_equal(PIL.Image.open(archive.open("sprite-001.png")), variation)


def test_cards_tab_keeps_given_values_as_text(open_tab, tmp_path):
    tab = open_tab("cards")
    tab.get_by_label("faction").click()
    tab.page.get_by_role("option", name="Tide").click()
    tab.get_by_role("button", name="Generate").click()
    wait_for_summary(tab, "Generated 12 cards")
    assert [row["faction"] for row in csv.DictReader(io.StringIO(download_result(tab).read_text()))] == [
        "Tide"
    ] * 12

    (tmp_path / "drafts.csv").write_text(f"name,type,cost\n{MARKUP},Spell,___\n")
    tab.get_by_role("button", name="Your own table").click()
    upload_file(tab, "CSV, TSV", tmp_path / "drafts.csv")
    expect(tab.get_by_role("cell", name="drafts")).to_be_visible()
    tab.get_by_role("button", name="Fill the cells").click()
    wait_for_summary(tab, "Completed 1 rows")
    expect(tab.locator("article h3")).to_have_text(MARKUP)
    assert re.search(r",Spell,\d$", download_result(tab).read_text())

    tab.get_by_label("Seed").fill("<b>1</b>")
    tab.get_by_role("button", name="Generate").click()
    assert "not '<b>1</b>'" in read_error(tab.page)
