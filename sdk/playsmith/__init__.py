"""The Playsmith SDK: a client for the server, and the file formats of each task.

Names are imported on first use, so that `import playsmith` costs nothing for the parts that a program
does not need.
"""

from typing import TYPE_CHECKING

from playsmith.errors import (
    AuthenticationError,
    InvalidInputError,
    JobCancelledError,
    LimitExceededError,
    NotFoundError,
    PlaysmithError,
    ServerError,
    ServerUnavailableError,
    VersionMismatchError,
)
from playsmith.lazy_imports import create_lazy_getattr

if TYPE_CHECKING:
    from playsmith import buildings as buildings
    from playsmith import cards as cards
    from playsmith import eraser as eraser
    from playsmith import levels as levels
    from playsmith import placement as placement
    from playsmith import sprites as sprites
    from playsmith.client import Client

__version__ = "0.1.0"

__all__ = [
    "AuthenticationError",
    "Client",
    "InvalidInputError",
    "JobCancelledError",
    "LimitExceededError",
    "NotFoundError",
    "PlaysmithError",
    "ServerError",
    "ServerUnavailableError",
    "VersionMismatchError",
]

__getattr__ = create_lazy_getattr(__name__, {"client": ["Client"]})
