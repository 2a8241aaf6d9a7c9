"""Eraser: removes mobs from screenshots and live frames."""

from typing import TYPE_CHECKING

from playsmith.lazy_imports import create_lazy_getattr

if TYPE_CHECKING:
    from playsmith.eraser.client import EraserClient, Erasure
    from playsmith.eraser.dataset import build_dataset
    from playsmith.eraser.frames import read_frame

__all__ = ["EraserClient", "Erasure", "build_dataset", "read_frame"]

__getattr__ = create_lazy_getattr(
    __name__, {"client": ["EraserClient", "Erasure"], "dataset": ["build_dataset"], "frames": ["read_frame"]}
)
