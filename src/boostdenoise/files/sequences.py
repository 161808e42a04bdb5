"""Files, such as a burst's, as the steps in time of one series."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from boostdenoise.errors import InputError
from boostdenoise.files.io import open_picture
from boostdenoise.files.picture import Layer, LazyPlanes
from boostdenoise.files.spool import Spool


def stack_files(paths: Sequence[Path], scratch: IO[bytes]) -> Layer:
    """The files' upright planes behind a new first axis, copied to the file `scratch`.

    Thousands of files could neither stay open nor in memory.
    """
    with open_picture(paths[0]) as picture:
        first = picture.layers[0]
    spool = Spool(scratch, (len(paths), *first.upright_shape), first.dtype)
    for number, path in enumerate(paths):
        with open_picture(path) as picture:
            layer, *others = picture.layers
            if others:
                raise InputError(
                    f"{path} has pages of several kinds, so it is no step of a series."
                )
            if _form(layer) != _form(first):
                raise InputError(
                    f"The files of a sequence must have one size and type, but {paths[0]} is "
                    f"{_form(first)} and {path} is {_form(layer)}."
                )
            if not np.array_equal(layer.missing, first.missing):  # type: ignore[arg-type]
                raise InputError(f"{path} has another mask than {paths[0]}; denoise them apart.")
            for index in layer.indices():
                spool[(number, *index)] = layer.upright(index)
    axes = "T" + first.axes.replace("T", "Q").replace("Z", "Q")
    return replace(first, samples=spool, axes=axes, orientation=1)


def step_of(series: Layer, number: int, like: Layer) -> Layer:
    """One file's part of a series, turned as the layer `like` is stored."""

    def read(index: tuple[int, ...]) -> np.ndarray:
        stored = np.empty(like.samples.shape[-3:], series.dtype)
        like.turn(stored)[...] = series.plane((number, *index))
        return stored

    samples = LazyPlanes(like.samples.shape, series.dtype, read)
    return replace(like, samples=samples, ceiling=series.ceiling)


def _form(layer: Layer) -> str:
    return f"{'×'.join(map(str, layer.upright_shape))} {layer.dtype.name}"
