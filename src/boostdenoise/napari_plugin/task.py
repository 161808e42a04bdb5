"""Denoising one layer on a thread of its own."""

from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any

import numpy as np
from napari.layers import Image

import boostdenoise as bd


class Task:
    """A call that starts at once. It touches no layer or widget, as only Qt's thread may.

    Attributes
    ----------
    share
        How much of the work is done, from 0 to 1.
    """

    def __init__(self, noisy: Image, first: Image | None, **options: Any) -> None:
        self.source, self.share, self._is_cancelled = noisy, 0.0, False
        self._style = noisy.as_layer_data_tuple()[1]
        arrays = _pixels(noisy), None if first is None else _pixels(first)
        executor = ThreadPoolExecutor(1)
        self._future = executor.submit(self._denoise, *arrays, options)
        executor.shutdown(wait=False)

    def cancel(self) -> None:
        self._is_cancelled = True

    def is_done(self) -> bool:
        return self._future.done()

    def layer(self) -> Image:
        """The result, placed and coloured as the source is. Raises whatever ended the work."""
        changes = {
            "name": f"{self._style['name']} denoised",
            "metadata": dict(self._style["metadata"]),
            "multiscale": False,
            "visible": True,
        }
        return Image(self._future.result(), **self._style | changes)

    def _denoise(self, noisy: Any, first: Any, options: dict[str, Any]) -> np.ndarray:
        is_rgb = self._style["rgb"]
        # Floats show a fraction of a photon, but napari takes RGB floats to lie in [0, 1].
        dtype = noisy.dtype if is_rgb else np.result_type(noisy.dtype, np.float32)
        return bd.refine(
            noisy,
            first,
            channel_axis=-1 if is_rgb else None,
            out=np.empty(noisy.shape, dtype),
            progress=self._report,
            **options,
        )

    def _report(self, share: float) -> None:
        if self._is_cancelled:
            raise CancelledError
        self.share = share


def _pixels(layer: Image) -> Any:
    return layer.data[0] if layer.multiscale else layer.data
