"""Playsmith's exceptions. The server raises the same classes, and gRPC carries them as codes."""


class PlaysmithError(Exception):
    """The base class of every Playsmith failure."""

    code = "UNKNOWN"


class InvalidInputError(PlaysmithError, ValueError):
    """An argument, a file or a frame is invalid."""

    code = "INVALID_ARGUMENT"


class NotFoundError(PlaysmithError):
    """A model, a job or a file does not exist."""

    code = "NOT_FOUND"


class LimitExceededError(PlaysmithError):
    """The input is larger than a stated limit."""

    code = "RESOURCE_EXHAUSTED"


class AuthenticationError(PlaysmithError):
    """The token is missing or wrong, or does not allow the call."""

    code = "UNAUTHENTICATED"


class PermissionDeniedError(AuthenticationError):
    """The token or the server allows inference only."""

    code = "PERMISSION_DENIED"


class VersionMismatchError(PlaysmithError):
    """The peer or a file uses a protocol or format version that this release does not support."""

    code = "FAILED_PRECONDITION"


class ServerUnavailableError(PlaysmithError):
    """The server cannot be reached, or the connection was lost."""

    code = "UNAVAILABLE"


class JobCancelledError(PlaysmithError):
    """The job was cancelled before it ended."""

    code = "ABORTED"


class ServerError(PlaysmithError):
    """The server failed for a reason that is not the caller's input."""

    code = "INTERNAL"


_ERROR_CLASSES: dict[str, type[PlaysmithError]] = {
    **{error_class.code: error_class for error_class in PlaysmithError.__subclasses__()},
    PermissionDeniedError.code: PermissionDeniedError,
    "UNIMPLEMENTED": VersionMismatchError,
    "DEADLINE_EXCEEDED": ServerUnavailableError,
    "CANCELLED": ServerUnavailableError,
}


def create_error(code: str, message: str) -> PlaysmithError:
    """Return the exception for the gRPC status code named `code`."""
    return _ERROR_CLASSES.get(code, ServerError)(message)


def check_limit(description: str, value: float, limit: float) -> None:
    """Raise LimitExceededError if `value` is above `limit`. `description` is a noun phrase for the value."""
    if value > limit:
        raise LimitExceededError(f"{description} is {value:,.0f}, above the limit of {limit:,.0f}.")


def check_format_version(source: object, version: object, supported_version: int) -> None:
    """Raise VersionMismatchError unless this release reads format `version` of the file `source`."""
    if isinstance(version, str):
        raise InvalidInputError(f"{source}: the format version must be a number, not the text {version!r}.")
    if version not in range(1, supported_version + 1):
        raise VersionMismatchError(
            f"{source} has format version {version!r}, but this release reads versions up to "
            f"{supported_version}. Upgrade Playsmith."
        )
