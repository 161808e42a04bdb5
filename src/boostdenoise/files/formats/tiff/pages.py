"""What a page's stored values mean."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffPage

from boostdenoise.files.picture import Layer

_ORIENTATION, _NO_DATA = 274, 42113


@dataclass(frozen=True)
class Meaning:
    """How a page's stored values become samples to denoise.

    Attributes
    ----------
    photometric
        The samples' colour model, which is RGB for a palette or a JPEG's YCbCr.
    """

    page: TiffPage
    photometric: PHOTOMETRIC

    @classmethod
    def of(cls, page: TiffPage) -> "Meaning":
        photometric = PHOTOMETRIC(page.photometric)
        is_jpeg = page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
        if (photometric == PHOTOMETRIC.PALETTE and not _only_tints(page)) or (
            photometric == PHOTOMETRIC.YCBCR
            and is_jpeg
            and page.planarconfig == PLANARCONFIG.CONTIG
        ):
            photometric = PHOTOMETRIC.RGB
        return cls(page, photometric)

    @property
    def is_paletted(self) -> bool:
        return self.page.photometric == PHOTOMETRIC.PALETTE != self.photometric

    @property
    def bits(self) -> int:
        """The samples' depth: at least 8, as rounding to fewer would undo the denoising."""
        return 8 if self.is_paletted else max(int(np.max(self.page.bitspersample)), 8)

    @property
    def dtype(self) -> np.dtype:
        assert self.page.dtype is not None
        is_narrow = self.is_paletted or self.page.dtype.kind == "b"
        return np.dtype("uint8" if is_narrow else self.page.dtype.name)

    @property
    def shape(self) -> tuple[int, int, int]:
        page = self.page
        return page.imagelength, page.imagewidth, page.samplesperpixel + 2 * self.is_paletted

    def samples(self, stored: np.ndarray) -> np.ndarray:
        """The page's decoded values as ``(height, width, samples)``."""
        page = self.page
        samples = np.moveaxis(stored.reshape(page.shaped), 0, -1).reshape(*self.shape[:2], -1)
        if self.is_paletted:
            colours = _colour_table(page)[samples[..., 0].astype(int)]
            return np.concatenate([colours, samples[..., 1:]], -1).astype(np.uint8)
        if isinstance(page.bitspersample, int) and page.bitspersample < 8:
            return np.round(samples * (255 / (2**page.bitspersample - 1))).astype(np.uint8)
        return self.flip_signs(samples)

    def flip_signs(self, samples: np.ndarray) -> np.ndarray:
        """CIELAB's signed a and b with grey in mid-range, where noise does not wrap; and back."""
        if self.photometric != PHOTOMETRIC.CIELAB or samples.dtype.kind != "u":
            return samples
        samples = samples.copy()
        samples[..., 1:3] ^= 1 << (self.bits - 1)
        return samples

    def layer(self, samples: Any, axes: str) -> Layer:
        """A layer of such pages."""
        page = self.page
        extras = list(enumerate(page.extrasamples, self.shape[-1] - len(page.extrasamples)))
        if page.parent.is_shaped and page.planarconfig == PLANARCONFIG.SEPARATE:
            extras = []  # Unless told otherwise, tifffile stores a stack of four planes as RGBA.
        is_packed = self.dtype.kind == "u" and self.bits < 8 * self.dtype.itemsize
        tiff_only = None
        if self.photometric not in (PHOTOMETRIC.RGB, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.PALETTE):
            tiff_only = f"{self.photometric.name} colours"
        elif EXTRASAMPLE.ASSOCALPHA in page.extrasamples:
            tiff_only = "premultiplied alpha"
        return Layer(
            samples,
            is_rgb=self.photometric == PHOTOMETRIC.RGB,
            axes=axes,
            alpha=tuple(sample for sample, kind in extras if kind != EXTRASAMPLE.UNSPECIFIED),
            ceiling=2**self.bits - 1 if is_packed else None,
            reserved=self._reserved(),
            orientation=int(page.tags.valueof(_ORIENTATION, 1)),
            tiff_only=tiff_only,
        )

    def _reserved(self) -> tuple[float, ...]:
        values = _overlay(self.page) if self.photometric == PHOTOMETRIC.PALETTE else []
        if not self.is_paletted:
            # tifffile's own reading of the tag rejects values such as -3.4e38.
            with suppress(ValueError):
                values.append(float(self.page.tags.valueof(_NO_DATA, "")))
        return tuple(value for value in values if not np.isnan(value))  # NaN speaks for itself.


def _colour_table(page: TiffPage) -> np.ndarray:
    assert page.colormap is not None
    return page.colormap.T.astype(int) >> (8 if page.colormap.max() > 255 else 0)


def _overlay(page: TiffPage) -> list[float]:
    """The entries of a grey ramp that an instrument has coloured, to draw its scale bar with."""
    if page.colormap is None or page.parent.is_imagej or page.parent.is_ome:
        return []
    table = _colour_table(page)
    is_off_ramp = np.abs(table - np.linspace(0, 255, len(table))[:, None]).max(1) > 2
    return list(map(float, np.flatnonzero(is_off_ramp))) if is_off_ramp.mean() < 0.5 else []


def _only_tints(page: TiffPage) -> bool:
    """Whether a page's values are intensities, which its colour table merely displays."""
    if page.colormap is None or page.parent.is_imagej or page.parent.is_ome:
        return True
    rises = (np.diff(_colour_table(page), axis=0) >= 0).all()
    return page.bitspersample >= 8 and bool(rises or _overlay(page))
