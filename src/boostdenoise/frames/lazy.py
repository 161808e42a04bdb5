"""A Dask array's result, as a graph of the same windows that would otherwise run at once."""

from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed

from boostdenoise.arrays.axes import Position
from boostdenoise.arrays.stack import Stack, channels_first
from boostdenoise.frames.inputs import Inputs, Shot
from boostdenoise.frames.job import Denoised, Job
from boostdenoise.frames.windows import windows


def denoise_lazily(inputs: Inputs, job: Job) -> da.Array:
    """Each task takes whole images with their neighbours, so the chunks show no seams.

    The first window of a series learns the noise for the others, which then run side by side.
    """
    axes, read, shared_job = inputs.noisy.axes, _DeferredReader(), delayed(job, traverse=False)
    chunks = []
    for series in axes.series():
        lessons: Any = None
        for positions, wanted in windows(series, axes):
            shots = [delayed(Shot)(*inputs.shot(position, read)) for position in positions]
            result = shared_job.denoise(shots, wanted, {} if lessons is None else lessons)
            lessons = result[1] if lessons is None else lessons
            images = delayed(_stacked)(result[0])
            chunks.append(da.from_delayed(images, (len(wanted), *axes.image_shape), job.dtype))
    # The chunks follow each other as the series do, with the sequence axis running fastest.
    order = [*sorted(axes.stacked, key=lambda axis: axis == axes.sequence), *axes.image]
    joined = da.concatenate(chunks).reshape(
        [axes.shape[axis] for axis in order], merge_chunks=False
    )
    return joined.transpose(np.argsort(order).tolist())


def _stacked(results: Sequence[Denoised]) -> np.ndarray:
    return np.stack([result.image for result in results])


class _DeferredReader:
    """Stands in for reading a `Stack`, whose chunks it cuts into single images once."""

    def __init__(self) -> None:
        self._images: dict[int, np.ndarray] = {}

    def __call__(self, stack: Stack, position: Position) -> Delayed:
        if id(stack) not in self._images:
            sizes: Sequence[int] = [-1 if a in stack.axes.image else 1 for a in stack.spanned]
            array = stack.array
            if not isinstance(array, da.Array):
                array = da.from_array(array, tuple(sizes), name=False, asarray=False)
            self._images[id(stack)] = array.rechunk(tuple(sizes)).to_delayed()
        index = stack.index(position)
        block = self._images[id(stack)][tuple(0 if at == slice(None) else at for at in index)]
        image = block[tuple(at if at == slice(None) else 0 for at in index)]
        return delayed(channels_first)(image, stack.order)
