"""The content of an image file, apart from its format."""

from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np

from boostdenoise.errors import ImageFileError

#: Limits on a file, checked from its header. The largest camera frames have about 400 megapixels.
MOST_PIXELS = 1_000_000_000
MOST_SAMPLES = 16_000_000_000


@dataclass
class Layer:
    """One image, or a stack of like ones, as stored: ``(..., height, width, samples)``.

    Attributes
    ----------
    is_rgb
        Whether the first three samples are red, green and blue.
    alpha
        The samples that hold opacity, which are not denoised.
    ceiling
        The largest valid value, where the file uses fewer bits than the dtype has.
    orientation
        The EXIF code that turns the stored pixels upright.
    tiff
        What to tell tifffile to write this layer as it was read.
    tiff_only
        Why no other format shows this layer correctly, if so.
    """

    samples: np.ndarray
    is_rgb: bool
    alpha: tuple[int, ...] = ()
    ceiling: int | None = None
    orientation: int = 1
    tiff: dict[str, Any] = field(default_factory=dict)
    tiff_only: str | None = None

    @classmethod
    def plain(cls, pixels: np.ndarray, orientation: int = 1) -> "Layer":
        """A grey or RGB image, with alpha last if it has two or four samples."""
        samples = np.atleast_3d(pixels)
        count = samples.shape[-1]
        return cls(
            samples, count >= 3, (count - 1,) if count in (2, 4) else (), orientation=orientation
        )

    @property
    def groups(self) -> list[slice]:
        """The runs of samples that are denoised together."""
        others = range(3 * self.is_rgb, self.samples.shape[-1])
        return [slice(0, 3)] * self.is_rgb + [
            slice(s, s + 1) for s in others if s not in self.alpha
        ]

    @property
    def upright(self) -> np.ndarray:
        """A view of the samples as they are displayed."""
        turned = self.samples.swapaxes(-3, -2) if self.orientation in (5, 6, 7, 8) else self.samples
        flips = {2: (-2,), 3: (-3, -2), 4: (-3,), 6: (-2,), 7: (-3, -2), 8: (-3,)}
        return np.flip(turned, flips.get(self.orientation, ()))


@dataclass
class Picture:
    """Layers, and the metadata that carries over between formats."""

    layers: list[Layer]
    icc_profile: bytes | None = None
    exif: bytes | None = None
    xmp: bytes | None = None
    dpi: tuple[float, float] | None = None
    png_chunks: list[tuple[bytes, bytes]] = field(default_factory=list)
    array_shape: tuple[int, ...] | None = None


def check_size(pixels: int, shape: tuple[int, ...] = ()) -> None:
    """Refuse a plane of `pixels`, or a stack of `shape`, too large to be a real one."""
    if pixels > MOST_PIXELS or prod(shape) > MOST_SAMPLES:
        raise ImageFileError(
            f"it is past the limit of {MOST_PIXELS:,} pixels in a plane and {MOST_SAMPLES:,} "
            "values in a file; split it"
        )
