"""The errors that the package raises for input it cannot use, and its warnings."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class BoostDenoiseError(Exception):
    """Base class. The message names the cause and the remedy."""


class InputError(BoostDenoiseError, ValueError):
    """An image, a noise level or an option cannot be used as given."""


class PreprocessorError(BoostDenoiseError, RuntimeError):
    """A first stage cannot take this image, or returned something unusable."""


class WeightsError(BoostDenoiseError, OSError):
    """Weights are missing, unreachable, corrupt or of another architecture."""


class ImageFileError(BoostDenoiseError, OSError):
    """A file cannot be read, or cannot be written without loss."""


class BoostDenoiseWarning(UserWarning):
    """The call gave a result, but something that the caller said is in doubt."""


_collected: ContextVar[list[str] | None] = ContextVar("collected_warnings", default=None)


def warn(message: str) -> None:
    """Issue a `BoostDenoiseWarning`, or add it to this thread's `collected_warnings`."""
    messages = _collected.get()
    if messages is None:
        warnings.warn(message, BoostDenoiseWarning, stacklevel=2)
    elif message not in messages:
        messages.append(message)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """The different messages of `warn`. Unlike `warnings.catch_warnings`, it is safe in threads."""
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)
