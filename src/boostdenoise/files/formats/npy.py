"""NumPy's ``.npy``: one array of any shape, with no metadata."""

from pathlib import Path

import numpy as np

from boostdenoise.arrays.axes import guess_channel_axis
from boostdenoise.files.picture import Layer, Picture, check_size


def read(path: Path) -> Picture:
    mapped = np.lib.format.open_memmap(path, "r")
    check_size(int(np.prod(sorted(mapped.shape)[-2:])), mapped.shape)
    array = np.array(mapped)
    samples = array[..., None] if guess_channel_axis(array.shape) is None else array
    return Picture([Layer(samples, is_rgb=samples.shape[-1] == 3)], array_shape=array.shape)


def obstacle(picture: Picture) -> str | None:
    """What of `picture` one array cannot hold, if anything."""
    return "pages of different kinds" if len(picture.layers) > 1 else None


def write(picture: Picture, path: Path) -> None:
    array = picture.layers[0].upright  # There is nowhere to say how the image is turned.
    shape = picture.array_shape or (array.shape[:-1] if array.shape[-1] == 1 else array.shape)
    with path.open("wb") as file:
        np.save(file, array.reshape(shape))
