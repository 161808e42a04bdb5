"""A user's array as a stack of images that are read and written one at a time."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor

from boostdenoise.arrays.axes import Axes, Axis, Position
from boostdenoise.arrays.containers import axis_names, unwrap
from boostdenoise.errors import InputError


@dataclass(frozen=True)
class Stack:
    """CHW images by position.

    Attributes
    ----------
    axes, names
        Those of the noisy array, which all arrays of a call follow.
    spanned
        Which of those each axis of `array` is. A mask may lack some, and is the same along them.
    """

    array: Any
    axes: Axes
    names: tuple[Hashable, ...]
    spanned: tuple[int, ...]

    @classmethod
    def of(cls, noisy: Any, channel_axis: Axis = "auto", sequence_axis: Axis = "auto") -> Stack:
        array, names = unwrap(noisy, "noisy"), axis_names(noisy)
        shape = tuple(array.shape)
        axes = Axes.of(shape, channel_axis, sequence_axis, names, isinstance(noisy, Tensor))
        return cls(array, axes, names, tuple(range(len(shape))))

    def alike(self, image: Any, name: str) -> Stack:
        """Another array of the same shape."""
        array = unwrap(image, name)
        spanned = self._by_name(image) or self.spanned
        if len(spanned) != len(self.spanned) or self._sizes(spanned) != tuple(array.shape):
            raise InputError(
                f"{name} has shape {array.shape}, but noisy has {self.axes.shape}. Give both the "
                "same size and order of axes."
            )
        return Stack(array, self.axes, self.names, spanned)

    def per_pixel(self, image: Any, name: str, kinds: str) -> Stack:
        """An array with a value for each pixel, which channels and images may share."""
        array, axes = unwrap(image, name, kinds), self.axes
        grey = tuple(axis for axis in self.spanned if axis != axes.channel)
        named = self._by_name(image)
        for spanned in [named] if named else [self.spanned, grey, sorted(axes.image), axes.plane]:
            fits = len(spanned) == len(array.shape) and all(
                size == axes.shape[axis] or (size == 1 and axis not in axes.plane)
                for axis, size in zip(spanned, array.shape, strict=True)
            )
            if fits and set(axes.plane) <= set(spanned):
                return Stack(array, axes, self.names, tuple(spanned))
        raise InputError(
            f"{name} has shape {array.shape}, but needs that of noisy, {axes.shape}, or of one "
            f"plane, {self._sizes(axes.plane)}."
        )

    def blank(self, dtype: np.dtype) -> Stack:
        """A new array of the same shape, to write images into."""
        return replace(self, array=np.empty(self.axes.shape, dtype))

    def target(self, out: Any) -> Stack:
        """The caller's own array of the same shape, to write images into."""
        is_writable = hasattr(out, "__setitem__") and not _is_read_only(out)
        if not is_writable or tuple(getattr(out, "shape", ())) != self.axes.shape:
            raise InputError(f"out must be a writable array of noisy's shape, {self.axes.shape}.")
        return replace(self, array=out)

    def index(self, position: Position) -> tuple[int | slice, ...]:
        """Where an image lies in `array`."""
        at = dict(zip(self.axes.stacked, position, strict=True))
        return tuple(
            min(at[axis], size - 1) if axis in at else slice(None)
            for axis, size in zip(self.spanned, self.array.shape, strict=True)
        )

    @property
    def order(self) -> list[int]:
        """The transposition that puts the channels of an indexed image first."""
        own = [axis for axis in self.spanned if axis in self.axes.image]
        return [own.index(axis) for axis in self.axes.image if axis in own]

    def __getitem__(self, position: Position) -> np.ndarray:
        image = channels_first(self.array[self.index(position)], self.order)
        # A neighbour must outlast its own result, which may be written over it.
        return image if self.axes.sequence is None else image.copy()

    def __setitem__(self, position: Position, image: np.ndarray) -> None:
        self.array[self.index(position)] = as_stored(image, self.order)

    def _by_name(self, image: Any) -> tuple[int, ...]:
        names = axis_names(image)
        return tuple(map(self.names.index, names)) if set(names) <= set(self.names) else ()

    def _sizes(self, axes: Sequence[int]) -> tuple[int, ...]:
        return tuple(self.axes.shape[axis] for axis in axes)


def _is_read_only(array: Any) -> bool:
    if isinstance(array, np.ndarray):
        return not array.flags.writeable
    return bool(getattr(array, "read_only", False))  # As Zarr says it.


def channels_first(stored: Any, order: Sequence[int]) -> np.ndarray:
    """An indexed image as a CHW array, which is masked if it was."""
    image = stored if isinstance(stored, np.ma.MaskedArray) else np.asarray(stored)
    return image.transpose(order) if len(order) == 3 else image.transpose(order)[None]


def as_stored(image: np.ndarray, order: Sequence[int]) -> np.ndarray:
    """Invert `channels_first`."""
    return (image if len(order) == 3 else image[0]).transpose(np.argsort(order))
