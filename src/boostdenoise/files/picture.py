"""The content of an image file, apart from its format."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np

from boostdenoise.errors import ImageFileError

#: Limits on a file, checked from its header. The largest camera frames have about 400 megapixels.
MOST_PIXELS = 1_000_000_000
MOST_SAMPLES = 1_000_000_000_000

#: A plane's position on the axes before its height.
Index = tuple[int, ...]

_METADATA_NAMES = {
    "icc_profile": "the ICC profile",
    "cicp": "the colour space (CICP)",
    "exif": "EXIF",
    "xmp": "XMP",
    "dpi": "the pixel size",
}


@dataclass(frozen=True)
class LazyPlanes:
    """An array of which only one ``(height, width, samples)`` plane at a time is in memory."""

    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[Index], np.ndarray]

    def __getitem__(self, key: tuple[Any, ...]) -> np.ndarray:
        return self.read(key[: len(self.shape) - 3])


@dataclass(frozen=True)
class Layer:
    """One image, or a stack of like ones.

    Attributes
    ----------
    samples
        ``(..., height, width, samples)`` as stored: a NumPy or Dask array, or `LazyPlanes`.
    is_rgb
        Whether the first three samples are red, green and blue.
    is_bare
        Whether the file leaves open what its samples are, so that they are judged as an array's.
    axes
        A letter for each axis before the height: T for time, Z for depth, C for channels, and Q
        where the file does not say.
    alpha
        The samples that hold opacity, which are not denoised.
    ceiling
        The largest valid value, where the file uses fewer bits than the dtype has.
    reserved
        Values that are not measurements: a no-data value, or the colours of an overlay.
    missing
        Where the file's own mask says that a plane has no data: upright ``(height, width, 1)``.
    orientation
        The EXIF code that turns the stored pixels upright.
    ome
        A microscope's scene name, channel names and pixel sizes, as tifffile's OME writer takes
        them.
    tiff_only
        Why no other format shows this layer correctly, if so.
    """

    samples: Any
    is_rgb: bool = False
    axes: str = ""
    alpha: tuple[int, ...] = ()
    ceiling: int | None = None
    reserved: tuple[float, ...] = ()
    orientation: int = 1
    ome: dict[str, Any] = field(default_factory=dict)
    tiff_only: str | None = None
    is_bare: bool = False
    missing: np.ndarray | None = None

    @classmethod
    def plain(cls, pixels: np.ndarray, orientation: int = 1, ceiling: int | None = None) -> Layer:
        """A grey or RGB image, with alpha last if it has two or four samples."""
        samples = np.atleast_3d(pixels)
        count = samples.shape[-1]
        alpha = (count - 1,) if count in (2, 4) else ()
        return cls(samples, count >= 3, alpha=alpha, ceiling=ceiling, orientation=orientation)

    @property
    def dtype(self) -> np.dtype:
        """The samples' type, in this machine's byte order."""
        return np.dtype(self.samples.dtype.name)

    @property
    def groups(self) -> list[slice]:
        """The runs of samples that form an image each: RGB, or one channel."""
        others = range(3 * self.is_rgb, self.samples.shape[-1])
        singles = [slice(sample, sample + 1) for sample in others if sample not in self.alpha]
        return [slice(0, 3)] * self.is_rgb + singles

    @property
    def ome_axes(self) -> str:
        """`axes`, with unnamed ones, last first, taken as depth, time and channels where free."""
        axes = self.axes[::-1]
        for unused in (letter for letter in "ZTC" if letter not in self.axes):
            axes = axes.replace("Q", unused, 1)
        return axes[::-1]

    @property
    def upright_shape(self) -> tuple[int, ...]:
        return self.turn(np.broadcast_to(0, self.samples.shape)).shape

    def indices(self) -> Iterator[Index]:
        """Every plane's position, in the order of storage."""
        return np.ndindex(*self.samples.shape[:-3])

    def plane(self, index: Index) -> np.ndarray:
        """One ``(height, width, samples)`` plane as stored."""
        return np.asarray(self.samples[index], self.dtype)

    def upright(self, index: Index) -> np.ndarray:
        """One plane as displayed."""
        return self.turn(self.plane(index))

    def turn(self, stored: np.ndarray) -> np.ndarray:
        """A view of stored samples as they are displayed."""
        turned = stored.swapaxes(-3, -2) if self.orientation in (5, 6, 7, 8) else stored
        flips = {2: (-2,), 3: (-3, -2), 4: (-3,), 6: (-2,), 7: (-3, -2), 8: (-3,)}
        return np.flip(turned, flips.get(self.orientation, ()))


@dataclass(frozen=True)
class Picture:
    """Layers and metadata.

    Attributes
    ----------
    cicp
        The codes of the colour primaries and the transfer function, from ITU-T H.273.
    exif
        The EXIF block from its TIFF header on. It stays bytes, as maker notes point into it.
    original
        What the format's own writer needs to carry everything else over.
    private
        The names of that other metadata, which another format leaves out.
    remarks
        What the user should know of any copy of this file.
    """

    layers: list[Layer]
    icc_profile: bytes | None = None
    cicp: tuple[int, int] | None = None
    exif: bytes | None = None
    xmp: bytes | None = None
    dpi: tuple[float, float] | None = None
    original: Any = None
    private: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()

    def metadata_beyond(self, *held: str) -> list[str]:
        """The names of all that a format leaves out if it holds only the attributes `held`."""
        lost = [n for key, n in _METADATA_NAMES.items() if getattr(self, key) and key not in held]
        if "ome" not in held and any(layer.ome for layer in self.layers):
            lost.append("the microscope's pixel sizes or channel names")
        return [*lost, *self.private]

    def beyond_a_photograph(
        self, dtypes: tuple[str, ...], longest_side: int, holds_alpha: bool = True
    ) -> str | None:
        """What a format for one grey or RGB image cannot hold, if anything."""
        layer = self.layers[0]
        shape = layer.samples.shape
        if len(self.layers) > 1 or prod(shape[:-3]) > 1:
            return "several pages"
        if layer.dtype.name not in dtypes:
            return f"{layer.dtype.name} values"
        if len(layer.groups) > 1 or len(layer.alpha) > 1:
            return f"{shape[-1]} channels"
        if layer.alpha and not holds_alpha:
            return "transparency"
        if max(shape[-3:-1]) > longest_side:
            return "an image this large"
        return layer.tiff_only

    def photograph(self, upright: bool = False) -> np.ndarray:
        """The only plane, as encoders take it: contiguous, and with no axis for a single sample."""
        layer = self.layers[0]
        plane = (layer.upright if upright else layer.plane)(next(layer.indices()))
        return np.ascontiguousarray(plane[..., 0] if plane.shape[-1] == 1 else plane)


def check_size(pixels: int, shape: tuple[int, ...] = ()) -> None:
    """Refuse a plane of `pixels`, or a stack of `shape`, too large to be a real one."""
    if pixels > MOST_PIXELS or prod(shape) > MOST_SAMPLES:
        raise ImageFileError(
            f"it is past the limit of {MOST_PIXELS:,} pixels in a plane and {MOST_SAMPLES:,} "
            "values in a file; split it"
        )


def unless_srgb(primaries: int, transfer: int) -> tuple[int, int] | None:
    """`Picture.cicp` for these codes: None if they say no more than viewers assume anyway."""
    return None if primaries in (1, 2) and transfer in (2, 13) else (primaries, transfer)
