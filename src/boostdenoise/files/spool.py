"""Arrays in a temporary file, so that a series need not fit into memory."""

import os
from math import prod
from typing import IO, Any

import numpy as np


class Spool:
    """A ``(..., height, width, samples)`` array at the end of `file`, used a plane at a time.

    A memory map would count as the process's memory, and crash it on a full disk.
    """

    def __init__(self, file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.shape, self.dtype = shape, dtype
        self._file, self._start = file, file.seek(0, os.SEEK_END)
        self._plane_size = prod(shape[-3:]) * dtype.itemsize
        file.truncate(self._start + prod(shape) * dtype.itemsize)

    def __getitem__(self, key: tuple[Any, ...]) -> np.ndarray:
        self._seek(key)
        return np.frombuffer(self._file.read(self._plane_size), self.dtype).reshape(self.shape[-3:])

    def __setitem__(self, key: tuple[Any, ...], plane: np.ndarray) -> None:
        self._seek(key)
        self._file.write(np.ascontiguousarray(plane, self.dtype).data)

    def _seek(self, key: tuple[Any, ...]) -> None:
        leading = self.shape[:-3]
        number = int(np.ravel_multi_index(key[: len(leading)], leading)) if leading else 0
        self._file.seek(self._start + number * self._plane_size)
