"""A window that shows each frame beside its erased copy."""

import itertools
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from direct.showbase.ShowBase import ShowBase
from panda3d import core

from playsmith.errors import PlaysmithError
from playsmith.images import Pixels

_WINDOW_WIDTH = 1024
_TITLE = "Playsmith: original and erased"


def show_frames(frames: Iterator[tuple[Pixels, Pixels]]) -> None:
    """Show `frames` until they end, or the user closes the window or presses Escape."""
    first_images = next(frames)  # The game may take a minute to start, and a window would hang meanwhile.
    height, width = first_images[0].shape[:2]
    base = _open_window(_WINDOW_WIDTH, _WINDOW_WIDTH * height // (2 * width))
    close_requests: list[None] = []
    base.win.set_close_request_event("close")
    for event in ("close", "escape"):
        base.accept(event, close_requests.append, [None])
    textures = [_add_card(base, left, (width, height)) for left in (-1, 0)]
    start_time, frame_count = time.monotonic(), 0
    for images in itertools.takewhile(lambda _: not close_requests, itertools.chain([first_images], frames)):
        for texture, image in zip(textures, images, strict=True):
            texture.set_ram_image_as(np.ascontiguousarray(image[::-1]).tobytes(), "RGB")
        base.task_mgr.step()
        frame_count += 1
        if (seconds := time.monotonic() - start_time) >= 1:
            base.win.request_properties(
                core.WindowProperties(title=f"{_TITLE}, {frame_count / seconds:.0f} frames/s")
            )
            start_time, frame_count = time.monotonic(), 0
    base.destroy()


def _open_window(width: int, height: int) -> Any:
    settings = (
        f"win-size {width} {height}",
        f"window-title {_TITLE}",
        "audio-library-name null",
        "aux-display p3tinydisplay",
        "notify-level fatal",
        "default-directnotify-level error",
        "model-cache-dir",
        "print-pipe-types false",
    )
    core.load_prc_file_data("", "\n".join(settings))
    try:
        base = ShowBase()
    except Exception as error:  # Panda3D raises the base class.
        raise PlaysmithError(f"Cannot open a window, which needs a display: {error}") from None
    base.pipe.ref()  # Destroying the software renderer's display would crash.
    return base


def _add_card(base: Any, left: int, size: tuple[int, int]) -> Any:
    texture = core.Texture()
    texture.setup_2d_texture(*size, core.Texture.T_unsigned_byte, core.Texture.F_rgb)
    texture.set_magfilter(core.SamplerState.FT_nearest)
    card = core.CardMaker("frame")
    card.set_frame(left, left + 1, -1, 1)
    base.render2d.attach_new_node(card.generate()).set_texture(texture)
    return texture
