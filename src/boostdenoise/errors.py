"""The errors that the package raises for input it cannot use."""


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
