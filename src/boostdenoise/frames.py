"""A call's arguments as frames: single grey or RGB images on the unit scale, with their noise."""

from collections.abc import Sequence
from typing import Any

import torch

from boostdenoise.arrays.batch import Batch, FrameIndex
from boostdenoise.arrays.scale import DataRange, Scale, preprocessed_scale
from boostdenoise.noise.checking import check_plausible
from boostdenoise.noise.model import NoiseModel
from boostdenoise.preprocessor import Sigma, per_image
from boostdenoise.stage_two.method import Plane

NoiseArgument = Sigma | NoiseModel | None


class Frames:
    """Checks a call's images and noise levels against each other, then converts them one by one."""

    def __init__(
        self,
        batch: Batch,
        preprocessed: Any,
        sigma: NoiseArgument,
        data_range: DataRange,
        device: torch.device,
    ) -> None:
        self._batch, self._data_range, self._device = batch, data_range, device
        count, scale = len(batch.planes), Scale.of(batch.planes, data_range)
        self._levels: Sequence[float | NoiseModel | None]
        if sigma is None or isinstance(sigma, NoiseModel):
            self._levels = [sigma] * count
        else:
            self._levels = levels = per_image(sigma, count)
            for level in set(levels):
                check_plausible(level, batch.planes, scale)
        self._preprocessed = None
        if preprocessed is not None:
            self._preprocessed = batch.matching(preprocessed, "preprocessed")
            used = slice(batch.channel_groups[-1].stop)
            self._reading = preprocessed_scale(
                batch.planes[:, used], self._preprocessed[:, used], data_range
            )

    def plane(self, index: FrameIndex) -> tuple[Plane, Scale]:
        """One frame on the unit scale, and that scale."""
        pixels, given = self._batch.planes[index], self._levels[index[0]]
        scale = Scale.of(pixels, self._data_range)
        if isinstance(given, NoiseModel):
            given = given.rescaled(1 / scale.span, -scale.low / scale.span)
        elif given is not None:
            given /= scale.span
        first = None
        if self._preprocessed is not None:
            first = scale.within(self._reading).to_unit(self._preprocessed[index]).to(self._device)
        return Plane(scale.to_unit(pixels).to(self._device), first, given), scale
