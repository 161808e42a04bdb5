"""Arrays, tensors and PIL images as a batch of planes, and back again."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from boostdenoise.errors import InputError

ChannelAxis = int | Literal["auto"] | None
#: An image's position in the batch, and its three RGB channels or one other channel.
FrameIndex = tuple[int, slice]

_MOST_COLOUR_CHANNELS = 4


def guess_channel_axis(shape: tuple[int, ...]) -> int | None:
    """The last axis of a NumPy array if it is too short to be a width, or else None for a stack."""
    is_short = len(shape) > 2 and (
        shape[-1] <= _MOST_COLOUR_CHANNELS or 2 * shape[-1] < min(shape[-3:-1])
    )
    return -1 if is_short else None


def _to_numpy(image: Any, name: str) -> np.ndarray:
    if isinstance(image, Tensor):
        image = image.detach().cpu()
        image = image.float() if image.dtype == torch.bfloat16 else image
    elif isinstance(image, Image.Image) and image.mode in ("1", "P", "PA"):
        image = image.convert(
            "L" if image.mode == "1" else "RGBA" if image.has_transparency_data else "RGB"
        )
    array = np.asarray(image)
    if array.dtype.kind not in "uif":
        raise InputError(
            f"{name} must be an array, tensor or PIL image of integers or floats, not "
            f"{type(image).__name__} ({array.dtype}). For files, use denoise_files."
        )
    if array.ndim < 2 or not array.size:
        raise InputError(
            f"{name} has shape {array.shape}, but an image needs a height and a width."
        )
    if array.dtype.kind == "f" and not np.isfinite([array.min(), array.max()]).all():
        raise InputError(
            f"{name} holds NaN or infinity. Fill those pixels first, as numpy.nan_to_num does."
        )
    return array


def _resolve_axis(image: Any, shape: tuple[int, ...], channel_axis: ChannelAxis) -> int | None:
    if channel_axis is None or (channel_axis == "auto" and len(shape) == 2):
        return None
    if channel_axis != "auto":
        if len(shape) < 3 or channel_axis not in range(-len(shape), len(shape)):
            raise InputError(
                f"channel_axis={channel_axis!r} does not fit shape {shape}. For grey, pass None."
            )
        return channel_axis
    if not isinstance(image, Tensor):
        return guess_channel_axis(shape)
    if shape[-1] <= _MOST_COLOUR_CHANNELS < shape[-3]:
        raise InputError(f"Tensors are read as CHW, but {shape} looks like HWC. Pass channel_axis.")
    return -3


@dataclass(frozen=True)
class Batch:
    """A user's image as ``(N, C, H, W)`` in its own dtype, and how to restore its form."""

    planes: np.ndarray
    shape: tuple[int, ...]
    axis: int | None
    source: Any

    @classmethod
    def of(cls, image: Any, channel_axis: ChannelAxis = "auto", name: str = "noisy") -> Batch:
        array = _to_numpy(image, name)
        axis = _resolve_axis(image, array.shape, channel_axis)
        return cls(_as_planes(array, axis), array.shape, axis, image)

    def matching(self, image: Any, name: str) -> np.ndarray:
        """The planes of another image, which must have this one's shape."""
        array = _to_numpy(image, name)
        if array.shape != self.shape:
            raise InputError(
                f"{name} has shape {array.shape}, but noisy has {self.shape}. Give both the same "
                "size and order of axes."
            )
        return _as_planes(array, self.axis)

    @property
    def channel_groups(self) -> list[slice]:
        """RGB together and anything else one by one. A PIL image's alpha is left out."""
        channels = self.planes.shape[1]
        if isinstance(self.source, Image.Image) and self.source.mode != "CMYK":
            channels = 3 if channels >= 3 else 1
        return [slice(0, 3)] if channels == 3 else [slice(c, c + 1) for c in range(channels)]

    def frames(self) -> Iterator[FrameIndex]:
        """The parts that are denoised separately."""
        return (
            (image, group) for image in range(len(self.planes)) for group in self.channel_groups
        )

    def blank(self, dtype: Any = None) -> np.ndarray:
        """Planes to write a result into. They start as the source's, which keeps its alpha."""
        if dtype is None:
            return self.planes.copy()
        if isinstance(dtype, torch.dtype):
            dtype = _to_numpy(torch.zeros(1, 1, dtype=dtype), "dtype").dtype
        if np.dtype(dtype).kind != "f":
            raise InputError(f"dtype asks for floats, such as 'float32', not {dtype}.")
        return self.planes.astype(dtype)

    def restore(self, planes: np.ndarray, dtype: Any = None) -> Any:
        """Give `planes` the source's type, shape and device."""
        if self.axis is None:
            array = planes.reshape(self.shape)
        else:
            moved = np.moveaxis(np.broadcast_to(0, self.shape), self.axis, -3).shape
            array = np.ascontiguousarray(np.moveaxis(planes.reshape(moved), -3, self.axis))
        if isinstance(self.source, Tensor):
            wanted = self.source.dtype if dtype is None else dtype
            return torch.from_numpy(array).to(
                self.source.device, wanted if isinstance(wanted, torch.dtype) else None
            )
        if isinstance(self.source, Image.Image) and dtype is None:
            if self.source.mode in ("1", "P", "PA"):
                return Image.fromarray(array)
            picture = self.source.copy()  # Keeps the mode, the colour profile and EXIF.
            picture.frombytes(array.tobytes())
            return picture
        return array


def _as_planes(array: np.ndarray, axis: int | None) -> np.ndarray:
    array = array[..., None, :, :] if axis is None else np.moveaxis(array, axis, -3)
    return array.reshape(-1, *array.shape[-3:])
