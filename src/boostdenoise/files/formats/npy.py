"""NumPy's ``.npy``: one array of any shape, with no metadata."""

from contextlib import ExitStack
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np
from numpy.lib.format import dtype_to_descr, open_memmap, write_array_header_1_0

from boostdenoise.arrays.axes import guess_channel_axis
from boostdenoise.errors import ImageFileError
from boostdenoise.files.picture import Index, Layer, LazyPlanes, Picture, check_size


@dataclass(frozen=True)
class _Original:
    shape: tuple[int, ...]


def read(path: Path, resources: ExitStack) -> Picture:
    array = open_memmap(path, "r")
    if array.dtype.kind not in "uif" or array.ndim < 2 or not array.size:
        raise ImageFileError(f"it holds {array.dtype} of shape {array.shape}, which is no image")
    shape = array.shape if guess_channel_axis(array.shape) else (*array.shape, 1)
    check_size(prod(shape[-3:-1]), shape)

    def plane(index: Index) -> np.ndarray:
        # A map that stayed open would keep all that was read through it in memory.
        return np.array(open_memmap(path, "r")[index]).reshape(shape[-3:])

    samples, axes = LazyPlanes(shape, array.dtype, plane), "Q" * (len(shape) - 3)
    layer = Layer(samples, shape[-1] == 3, axes, is_bare=True)
    return Picture([layer], original=_Original(array.shape))


def obstacle(picture: Picture) -> str | None:
    return "pages of different kinds" if len(picture.layers) > 1 else None


def write(picture: Picture, path: Path) -> list[str]:
    [layer] = picture.layers
    shape = layer.upright_shape  # There is nowhere to say how the image is turned.
    if isinstance(picture.original, _Original):
        shape = picture.original.shape
    elif shape[-1] == 1:
        shape = shape[:-1]
    header = {"descr": dtype_to_descr(layer.dtype), "fortran_order": False, "shape": shape}
    with path.open("wb") as file:
        write_array_header_1_0(file, header)
        file.writelines(layer.upright(index).tobytes() for index in layer.indices())
    return picture.metadata_beyond()
