"""Denoising one file."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from boostdenoise import adapters
from boostdenoise.atomic import replacing
from boostdenoise.errors import InputError
from boostdenoise.evaluation.preview import preview
from boostdenoise.files.io import check_writable, read_picture, write_picture
from boostdenoise.files.picture import Layer
from boostdenoise.pipeline import refine

# A worker keeps its network from one file to the next.
load_first_stage = lru_cache(maxsize=1)(adapters.load)


@dataclass(frozen=True)
class Job:
    """Everything that a worker needs to denoise one file. `options` go to `refine`."""

    source: Path
    target: Path
    preview: Path | None
    preprocessed: Path | None
    model: str | None
    weights: str | None
    options: dict[str, Any]

    def run(self) -> None:
        picture = read_picture(self.source)
        check_writable(picture, self.target)
        firsts: list[Layer | None] = [None] * len(picture.layers)
        if self.preprocessed:
            firsts = list(read_picture(self.preprocessed).layers)
            if len(firsts) != len(picture.layers):
                raise InputError(f"{self.preprocessed} has other pages than the noisy file.")
        shown = [self._denoise(*pair) for pair in zip(picture.layers, firsts, strict=True)]
        if self.preview:
            self.preview.parent.mkdir(parents=True, exist_ok=True)
            with replacing(self.preview) as temporary:
                preview(*shown[0]).save(temporary)
        write_picture(picture, self.target)

    def _denoise(self, layer: Layer, first: Layer | None) -> list[np.ndarray]:
        """Denoise a layer in place. Returns one plane at each stage, if a preview is wanted."""
        options: dict[str, Any] = self.options | {
            "channel_axis": -1,
            "full_output": bool(self.preview),
        }
        if self.model:
            options["preprocessor"] = load_first_stage(
                self.model, self.weights, device=self.options.get("device")
            )
        if layer.ceiling and layer.ceiling < np.iinfo(layer.samples.dtype).max:
            options["data_range"] = options.get("data_range") or layer.ceiling
        shown: list[np.ndarray] = []
        for group in layer.groups:
            noisy = layer.upright[..., group]
            result = refine(noisy, first and first.upright[..., group], **options)
            refined, report = result if self.preview else (result, None)
            if report and not shown:
                middle = tuple(size // 2 for size in noisy.shape[:-3])
                shown = [image[middle].copy() for image in (noisy, report.preprocessed, refined)]
            noisy[...] = refined.clip(None, layer.ceiling) if layer.ceiling else refined
        return shown
