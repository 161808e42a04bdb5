"""Which pages of a TIFF form a stack, and along which axes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from math import prod
from typing import NamedTuple

import numpy as np
from tifffile import TiffFile, TiffPage, TiffPageSeries

from boostdenoise.arrays.axes import guess_channel_axis
from boostdenoise.errors import ImageFileError
from boostdenoise.files.formats.tiff.pages import Meaning
from boostdenoise.files.picture import Index, Layer, LazyPlanes, check_size

MISSING_PLANES = "it has fewer planes than it describes; if it is truncated, copy it again"


class Form(NamedTuple):
    """What like pages share. The layer has no samples."""

    shape: tuple[int, ...]
    dtype: np.dtype
    layer: Layer


@dataclass(frozen=True)
class PageStack:
    """Like pages as an array of `shape`, ``(..., height, width, samples)``.

    Attributes
    ----------
    pages
        The pages' numbers. ImageJ and MetaMorph may list just one, whose data the rest follow.
    """

    file: TiffFile
    pages: Sequence[int]
    shape: tuple[int, ...]
    axes: str

    def meaning(self, position: int) -> Meaning:
        """That of the page at a position in the stack."""
        number = self.pages[min(position, len(self.pages) - 1)]
        return Meaning.of(self.file.pages.get(number).aspage())

    def shift(self, position: int, page: TiffPage) -> int:
        """How far an unlisted page's data lie behind those of the listed one."""
        return max(position + 1 - len(self.pages), 0) * page.nbytes

    def layer(self) -> Layer:
        first = self.meaning(0)
        check_size(prod(self.shape[-3:-1]), self.shape)
        # One page is a plane, except where an array's channels came last: then it is a row.
        per_plane = prod(self.shape[-3:]) // prod(first.shape)

        def read(index: Index) -> np.ndarray:
            start = per_plane * int(np.ravel_multi_index(index, self.shape[:-3]) if index else 0)
            pages = [self._samples(position) for position in range(start, start + per_plane)]
            return np.reshape(pages, self.shape[-3:])

        layer = first.layer(LazyPlanes(self.shape, first.dtype, read), self.axes)
        mask = self._mask_page()
        return replace(layer, missing=layer.turn(mask.asarray()[..., None] == 0)) if mask else layer

    def _mask_page(self) -> TiffPage | None:
        """The mask that GDAL stores behind a single image."""
        following = self.file.pages[self.pages[0] + 1 : self.pages[0] + 3]
        masks = (page.aspage() for page in following if len(self.shape) == 3)
        return next((m for m in masks if m.is_mask and m.shape == self.shape[:2]), None)

    def _samples(self, position: int) -> np.ndarray:
        meaning = self.meaning(position)
        page = meaning.page
        if not (shift := self.shift(position, page)):
            return meaning.samples(page.asarray())
        self.file.filehandle.seek(page.dataoffsets[0] + shift)
        dtype = np.dtype(page.dtype).newbyteorder(self.file.byteorder)
        return meaning.samples(self.file.filehandle.read_array(dtype, page.size))


def stacks_of(file: TiffFile, forms: dict[int, Form]) -> list[PageStack]:
    """The series that the file describes, and each run of like pages among the others.

    `forms` has an entry for the number of each full-size page.
    """
    stacks = [stack for series in file.series if (stack := _described(file, series, forms))]
    taken = {number for stack in stacks for number in stack.pages}
    for _, run in groupby((number for number in forms if number not in taken), forms.get):
        pages = list(run)
        count = (len(pages),) if len(pages) > 1 else ()
        shape = count + forms[pages[0]].shape
        stacks.append(PageStack(file, pages, shape, "Q" * len(count)))
    return sorted(stacks, key=lambda stack: stack.pages[0])


def _described(file: TiffFile, series: TiffPageSeries, forms: dict[int, Form]) -> PageStack | None:
    if series.kind in ("generic", "uniform"):  # These are tifffile's guesses.
        return None
    key = series.keyframe
    count = series.size // max(key.size, 1)
    listed = [series[0]] if series.is_truncated else list(series)
    pages = [page.index for page in listed if page is not None]
    if series.is_truncated:
        is_whole = key.dataoffsets[0] + series.nbytes <= file.filehandle.size
    else:
        is_whole = len(pages) == count
    if not is_whole and series.kind in ("ome", "imagej", "shaped", "stk"):
        raise ImageFileError(MISSING_PLANES)
    is_alike = all(page in forms and forms[page][:2] == forms[pages[0]][:2] for page in pages)
    if not is_whole or not is_alike or (count == 1 and series.kind != "ome"):
        return None

    shape, axes, plane = series.shape, series.axes.replace("I", "Q"), Meaning.of(key).shape
    if series.kind == "shaped" and "S" not in key.axes and _has_channels_last(shape, axes):
        return PageStack(file, pages, shape, axes[:-3])
    leading = next((n for n in range(len(shape)) if prod(shape[:n]) == count), None)
    return (
        None if leading is None else PageStack(file, pages, shape[:leading] + plane, axes[:leading])
    )


def _has_channels_last(shape: tuple[int, ...], axes: str) -> bool:
    """Whether tifffile has stored an ``(..., H, W, C)`` array as pages of ``(W, C)``."""
    return axes.endswith("YXC") or (axes.endswith("QYX") and guess_channel_axis(shape) is not None)
