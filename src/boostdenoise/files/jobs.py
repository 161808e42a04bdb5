"""Denoising one file, or the files of one sequence."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from boostdenoise import adapters
from boostdenoise.atomic import replacing
from boostdenoise.errors import ImageFileError, InputError, collected_warnings
from boostdenoise.files.io import check_writable, obstacle, open_picture, write_picture, writing
from boostdenoise.files.layers import DenoisedLayer, retyped
from boostdenoise.files.paths import Route
from boostdenoise.files.picture import Layer, Picture
from boostdenoise.files.sequences import stack_files, step_of

# A worker keeps its network from one file to the next.
load_first_stage = lru_cache(maxsize=1)(adapters.load)


@dataclass(frozen=True)
class FileJob:
    """Everything that a worker needs. `options` go to `refine`.

    Attributes
    ----------
    sources
        One file, or all of a sequence.
    routes
        Those of the sources whose results are to be written.
    """

    sources: tuple[Path, ...]
    routes: tuple[Route, ...]
    preprocessed: Path | None
    model: str | None
    weights: str | None
    dtype: str | None
    options: dict[str, Any]

    def run(self) -> Iterator[list[str]]:
        """Write each route's result, and yield what its user should be told."""
        route, is_sequence = self.routes[0], len(self.sources) > 1
        with ExitStack() as resources:
            picture = resources.enter_context(open_picture(route.source))
            check_writable(self._retyped(picture, self.dtype), route.target)
            with writing(route.target):  # The system's temporary folder may lie in memory.
                scratch = resources.enter_context(tempfile.TemporaryFile(dir=route.target.parent))
            layers = [stack_files(self.sources, scratch)] if is_sequence else picture.layers
            pairs = zip(layers, self._first_stages(layers, resources), strict=True)
            with collected_warnings() as warned:
                results = [DenoisedLayer.of(*pair, self._options(), scratch) for pair in pairs]
            dtype, notes = self._choose_dtype(picture, results)
            notes += dict.fromkeys(warned)
            layers = [result.layer(_resolved(dtype, result.noisy)) for result in results]
            if not is_sequence:
                yield notes + _write(replace(picture, layers=layers), route, results[0])
                return
            for route in self.routes:
                number = self.sources.index(route.source)
                with open_picture(route.source) as picture:
                    step = replace(picture, layers=[step_of(layers[0], number, picture.layers[0])])
                    yield notes + _write(step, route, results[0], (number,))
                notes = []

    def _options(self) -> dict[str, Any]:
        if not self.model:
            return self.options
        first_stage = load_first_stage(self.model, self.weights, device=self.options.get("device"))
        return self.options | {"preprocessor": first_stage}

    def _first_stages(self, layers: list[Layer], resources: ExitStack) -> list[Layer | None]:
        if not self.preprocessed:
            return [None] * len(layers)
        firsts = resources.enter_context(open_picture(self.preprocessed)).layers
        if len(firsts) != len(layers):
            raise InputError(f"{self.preprocessed} has other pages than the noisy file.")
        return list(firsts)

    def _choose_dtype(
        self, picture: Picture, results: list[DenoisedLayer]
    ) -> tuple[str | None, list[str]]:
        """The caller's choice, or floats where rounding would destroy the result; and a note."""
        if self.dtype or not any(result.needs_floats() for result in results):
            return self.dtype, []
        floats = np.result_type(*(layer.dtype for layer in picture.layers), np.float32).name
        if any(layer.tiff_only for layer in picture.layers):
            return None, []
        as_floats = self._retyped(picture, floats)
        if any(obstacle(as_floats, route.target) for route in self.routes):
            return None, ["its few levels round much of the result away; a .tif would hold floats"]
        return floats, [f"written as {floats}, as rounding its few levels would destroy the result"]

    @staticmethod
    def _retyped(picture: Picture, dtype: str | None) -> Picture:
        layers = [retyped(layer, _resolved(dtype, layer)) for layer in picture.layers]
        return replace(picture, layers=layers)


def _resolved(dtype: str | None, layer: Layer) -> np.dtype:
    if dtype in (None, "same", layer.dtype.name):
        return layer.dtype
    if dtype not in ("float32", "float64"):
        raise InputError(
            f"dtype is float32, float64 or the file's own {layer.dtype.name}, not {dtype}."
        )
    if layer.tiff_only:
        raise ImageFileError(f"Floats cannot stand for its {layer.tiff_only}; keep its dtype.")
    return np.dtype(dtype)


def _write(
    picture: Picture, route: Route, shown: DenoisedLayer, start: tuple[int, ...] = ()
) -> list[str]:
    if route.preview:
        sheet = shown.preview(start)
        with writing(route.preview), replacing(route.preview) as temporary:
            sheet.save(temporary)
    lost = write_picture(picture, route.target)
    return [*picture.remarks, *[f"{route.target.name} lacks {'; '.join(lost)}"] * bool(lost)]
