"""Denoising a file's layer, a few planes at a time."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from math import isqrt, prod
from typing import IO, Any

import numpy as np
from PIL import Image

from boostdenoise.arrays.rounding import to_dtype
from boostdenoise.errors import InputError, collected_warnings
from boostdenoise.files.axes import line_scan_axis, sequence_axis, swap_rows
from boostdenoise.files.picture import Index, Layer, LazyPlanes
from boostdenoise.files.spool import Spool
from boostdenoise.pipeline import refine
from boostdenoise.previews import preview

# Integers destroy a result if they add this share of the noisy image's variance. That takes an
# image of just a few levels, with a standard deviation under three.
_ROUNDING_SHARE = 0.02
_FIRST_STAGE_ALONE: dict[str, Any] = {
    "strength": 0,
    "grain": 0,
    "method": "adaptive",
    "effort": "fast",
    "sequence_axis": None,
    "progress": False,
}


@dataclass(frozen=True)
class DenoisedLayer:
    """A layer, and the result for each run of its samples as upright floats."""

    noisy: Layer
    first: Layer | None
    options: dict[str, Any]
    results: list[Spool]
    scan_axis: int | None

    @classmethod
    def of(
        cls, noisy: Layer, first: Layer | None, options: dict[str, Any], scratch: IO[bytes]
    ) -> DenoisedLayer:
        """Run `refine` with `options`, and keep the results in the file `scratch`."""
        if first and (
            first.upright_shape[:-1] != noisy.upright_shape[:-1] or first.groups != noisy.groups
        ):
            raise InputError(
                f"The preprocessed file has shape {first.upright_shape}, but the noisy one has "
                f"{noisy.upright_shape}. Give both the same size, pages and channels."
            )
        scan_axis = line_scan_axis(noisy)
        noisy, first = swap_rows(noisy, scan_axis), first and swap_rows(first, scan_axis)
        options = {"sequence_axis": sequence_axis(noisy), **options, "channel_axis": -1}
        options["data_range"] = options.get("data_range") or noisy.ceiling
        results = []
        for group in _parts(noisy):
            planes = _upright(noisy, group)
            results.append(Spool(scratch, planes.shape, np.result_type(noisy.dtype, np.float32)))
            mask = _mask(noisy, planes) if noisy.reserved or noisy.missing is not None else None
            refine(planes, first and _upright(first, group), mask=mask, out=results[-1], **options)
        return cls(noisy, first, options, results, scan_axis)

    def needs_floats(self) -> bool:
        """Whether rounding to the layer's integers would destroy a channel's result."""
        noisy = self.noisy
        if noisy.dtype.kind == "f":
            return False
        excess: dict[object, float] = defaultdict(float)
        grid = (slice(None, None, isqrt(prod(noisy.samples.shape[-3:]) // 1_000_000) | 1),) * 2
        for index in noisy.indices():
            plane = noisy.upright(index)[grid]
            channel = [at for at, axis in zip(index, noisy.axes, strict=True) if axis == "C"]
            for group, result in zip(_parts(noisy), self.results, strict=True):
                if (measured := ~_is_reserved(noisy, plane[..., group])).any():
                    fractions = result[index][grid][measured] % 1
                    spread = plane[..., group][measured].var(dtype=result.dtype)
                    error = np.mean(fractions * (1 - fractions))  # That of unbiased rounding.
                    excess[(group.start, *channel)] += error - _ROUNDING_SHARE * spread
        return any(value > 1e-6 for value in excess.values())

    def layer(self, dtype: np.dtype) -> Layer:
        """The result as a layer like the noisy one, with samples of `dtype`."""
        noisy = self.noisy

        def read(index: Index) -> np.ndarray:
            stored = noisy.plane(index).astype(dtype)
            for group, result in zip(_parts(noisy), self.results, strict=True):
                values = result[index].clip(None, noisy.ceiling) if noisy.ceiling else result[index]
                values = np.moveaxis(to_dtype(np.moveaxis(values, -1, 0), dtype), 0, -1)
                samples = noisy.turn(stored)[..., group]
                # A measurement must not turn into a hole, nor into an overlay's colour.
                is_kept = _is_reserved(noisy, samples) | _is_reserved(noisy, values)
                np.copyto(samples, values, where=~is_kept)
            return stored

        samples = LazyPlanes(noisy.samples.shape, dtype, read)
        return swap_rows(retyped(replace(noisy, samples=samples), dtype), self.scan_axis)

    def preview(self, start: Index = ()) -> Image.Image:
        """What each stage did to the middle one of the planes whose index begins with `start`."""
        index = (*start, *(size // 2 for size in self.noisy.samples.shape[len(start) : -3]))
        group = _parts(self.noisy)[0]
        noisy = self.noisy.upright(index)[..., group]
        first = self.first and self.first.upright(index)[..., group]
        with collected_warnings():  # The user has had them already.
            first = refine(noisy, first, **self.options | _FIRST_STAGE_ALONE)
        return preview(noisy, first, self.results[0][index], channel_axis=-1)


def retyped(layer: Layer, dtype: np.dtype) -> Layer:
    """A layer whose samples are converted as they are read."""
    samples = LazyPlanes(layer.samples.shape, dtype, lambda index: layer.plane(index).astype(dtype))
    return replace(layer, samples=samples, ceiling=None if dtype.kind == "f" else layer.ceiling)


def _parts(layer: Layer) -> list[slice]:
    """The runs of samples that go to `refine` together."""
    return [slice(0, layer.samples.shape[-1])] if layer.is_bare else layer.groups


def _upright(layer: Layer, group: slice) -> LazyPlanes:
    shape = (*layer.upright_shape[:-1], group.stop - group.start)
    return LazyPlanes(shape, layer.dtype, lambda index: layer.upright(index)[..., group])


def _mask(layer: Layer, planes: LazyPlanes) -> LazyPlanes:
    missing = False if layer.missing is None else layer.missing
    return LazyPlanes(
        planes.shape, np.dtype(bool), lambda index: _is_reserved(layer, planes[index]) | missing
    )


def _is_reserved(layer: Layer, samples: np.ndarray) -> np.ndarray:
    found = np.zeros(samples.shape, bool)
    with np.errstate(over="ignore"):  # A no-data value may lie beyond float32.
        for value in layer.reserved:
            found |= samples == value
    return found
