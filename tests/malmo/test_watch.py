import contextlib
import functools
import itertools
import subprocess

import numpy as np
import PIL.Image
import PIL.ImageGrab

from examples.eraser import draw_frame
from playsmith_malmo import GameSettings, iterate_erased_frames
from playsmith_malmo.simulator import World, run_simulator
from tests.eraser.conftest import eraser_model as eraser_model
from tests.malmo.worlds import FaultyWorld
from tests.placement.test_editor import start_display
from tests.processes import PLAYSMITH, create_environment, wait_until
from tests.requirements import require_program

FRAME = np.asarray(draw_frame(1000))


class MeadowWorld(World):
    def render_image(self):
        return PIL.Image.fromarray(FRAME)


def test_frames_continue_after_a_disconnect(client, eraser_model):
    faults = ["disconnect"]
    with run_simulator(functools.partial(FaultyWorld, faults=faults)) as port:
        frames = iterate_erased_frames(client, eraser_model, size=(64, 64), settings=GameSettings(port=port))
        with contextlib.closing(frames):
            frame, erased = list(itertools.islice(frames, 6))[-1]
    assert not faults and (frame == (0xC0, 0x90, 0x70)).all(axis=2).any()
    assert np.array_equal(erased, client.eraser.erase_mobs(eraser_model, frame))


def test_window_shows_the_frame_beside_the_erased_one_until_escape(server, client, eraser_model):
    expected = np.hstack([FRAME, client.eraser.erase_mobs(eraser_model, FRAME)])

    def is_shown():
        assert process.poll() is None
        # The window is centred on the screen, and enlarges each pixel eight times.
        screen = np.asarray(PIL.ImageGrab.grab(xdisplay=display))[104 + 4 : 616 : 8, 128 + 4 : 1152 : 8]
        return np.abs(screen.astype(int) - expected).mean() < 1

    with run_simulator(MeadowWorld) as port, start_display() as display:
        command = [*PLAYSMITH, "eraser", "watch", eraser_model, "--malmo-port", str(port), "--size", "64x64"]
        environment = create_environment(server.home_directory) | {"DISPLAY": display}
        with subprocess.Popen(command, env=environment) as process:
            try:
                wait_until(is_shown, 60)
                subprocess.run([require_program("xdotool"), "key", "Escape"], env=environment, check=True)
                assert process.wait(30) == 0
            finally:
                process.kill()
