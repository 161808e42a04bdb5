"""Tensors, PIL images and xarrays as arrays, and results in the caller's own type again."""

import sys
from collections.abc import Hashable
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from boostdenoise.errors import InputError

# Hue wraps around, and PIL stores LAB's signed colours in unsigned bytes.
_THROUGH_RGB = ("HSV", "LAB", "YCbCr")
_INDEXED = ("1", "P", "PA")


def is_instance(value: Any, module: str, kind: str) -> bool:
    """`isinstance` for a class of an optional library, without importing that."""
    return isinstance(value, getattr(sys.modules.get(module), kind, ()))


def axis_names(image: Any) -> tuple[Hashable, ...]:
    """An xarray's dimensions; nothing for other types."""
    return image.dims if is_instance(image, "xarray", "DataArray") else ()


def has_alpha(image: Any) -> bool | None:
    """Whether the last channel is opacity, or None if the type does not say."""
    if not isinstance(image, Image.Image):
        return None
    return _with_plain_channels(image).getbands()[-1] in ("A", "a", "X")


def no_data_value(image: Any) -> Any:
    """The value that marks an xarray's missing pixels, if it declares one."""
    return image.attrs.get("_FillValue", image.attrs.get("nodata")) if axis_names(image) else None


def unwrap(image: Any, name: str, kinds: str = "uif") -> Any:
    """Something with a shape, a NumPy dtype of one of `kinds`, and indexing.

    What lies on a disk or is yet to be computed stays there.
    """
    try:
        array = _as_array(image)
    except ValueError as error:
        raise InputError(f"{name} holds images of different sizes.") from error
    except TypeError as error:
        raise InputError(f"{name} cannot be read as an array: {error}") from error
    if np.dtype(array.dtype).kind not in kinds:
        raise InputError(
            f"{name} must be an array, tensor or PIL image of "
            f"{'integers or floats' if 'f' in kinds else 'booleans'}, not "
            f"{type(image).__name__} ({array.dtype}). For files, use denoise_files."
        )
    if len(array.shape) < 2 or not all(size > 0 for size in array.shape):
        raise InputError(
            f"{name} has shape {array.shape}, but an image needs a height and a width."
        )
    return array


def rewrap(array: Any, source: Any, dtype: Any) -> Any:
    """`array` with the type, labels, mask and device of `source`. `dtype` is the caller's."""
    if isinstance(source, Tensor):
        wanted = source.dtype if dtype is None else dtype
        return torch.from_numpy(array).to(
            source.device, wanted if isinstance(wanted, torch.dtype) else None
        )
    if isinstance(source, Image.Image) and dtype is None:
        return _as_picture(array, source)
    if axis_names(source):
        labelled = source.copy(data=array)
        if array.dtype != source.dtype:  # Or saving it would round the floats again.
            labelled.encoding.pop("dtype", None)
        return labelled
    if isinstance(source, np.ma.MaskedArray):
        fill_value = source.fill_value if array.dtype == source.dtype else None
        return np.ma.array(array, mask=source.mask.copy(), fill_value=fill_value)
    return array


def float_type(dtype: Any) -> np.dtype:
    """The NumPy type that holds a result for a `dtype` option."""
    try:
        if isinstance(dtype, torch.dtype):
            return unwrap(torch.zeros(1, 1, dtype=dtype, device="cpu"), "dtype", "f").dtype
        if np.dtype(dtype).kind == "f":
            return np.dtype(dtype)
    except (TypeError, ValueError):
        pass
    raise InputError(f"dtype asks for floats, such as 'float32', not {dtype!r}.")


def _as_array(image: Any) -> Any:
    if isinstance(image, Tensor):
        return (image.float() if image.dtype == torch.bfloat16 else image).numpy(force=True)
    if isinstance(image, Image.Image):
        return np.asarray(_with_plain_channels(image))
    if axis_names(image):
        return image.data if image.chunks else image.variable
    has_array_type = isinstance(getattr(image, "dtype", None), np.dtype)
    is_read_in_pieces = has_array_type and hasattr(image, "shape") and hasattr(image, "__getitem__")
    return image if is_read_in_pieces else np.asarray(image)


def _with_plain_channels(picture: Image.Image) -> Image.Image:
    """The picture in a mode whose values are amounts of light or ink."""
    if picture.mode == "1":
        return picture.convert("L")
    if picture.mode in _INDEXED + _THROUGH_RGB:
        return picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    return picture


def _as_picture(array: np.ndarray, source: Image.Image) -> Image.Image:
    # Either keeps the colour profile and EXIF.
    picture = _with_plain_channels(source) if source.mode in _INDEXED else source.copy()
    if source.mode in _THROUGH_RGB:
        array = _changed_as_in_rgb(source, Image.fromarray(array))
    picture.frombytes(array.tobytes())
    return picture


def _changed_as_in_rgb(source: Image.Image, result: Image.Image) -> np.ndarray:
    """The source's values, moved as denoising moved their RGB version.

    Converting the result alone would alter untouched pixels, and colours that RGB cannot show.
    """
    own, before, after = (
        np.asarray(picture.convert(source.mode))
        for picture in (source, _with_plain_channels(source), result)
    )
    if source.mode == "HSV":  # It is RGB in other coordinates, with no colours of its own.
        return np.where((before == after).all(-1, keepdims=True), own, after)
    sign_bits = np.array([0, 128, 128] if source.mode == "LAB" else 0, np.uint8)
    moved = (own ^ sign_bits).astype(np.int16) + (after ^ sign_bits) - (before ^ sign_bits)
    return moved.clip(0, 255).astype(np.uint8) ^ sign_bits
