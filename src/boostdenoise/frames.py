"""A call's arguments as frames: single grey or RGB images on the unit scale, with their noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from boostdenoise.arrays.batch import Batch, FrameIndex
from boostdenoise.arrays.filters import orient, unorient
from boostdenoise.arrays.scale import DataRange, Scale, preprocessed_scale
from boostdenoise.arrays.tiles import TILE, map_tiles
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.brightness import restore_brightness
from boostdenoise.noise.checking import check_plausible, noise_for
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.spikes import without_spikes
from boostdenoise.preprocessor import Preprocessor, Sigma, call_frozen, check_output, per_image
from boostdenoise.progress import Advance

NoiseArgument = Sigma | NoiseModel | None

_FOREIGN_TILE = 576  # Published networks take up to several kilobytes for each pixel.


@dataclass(frozen=True)
class Frame:
    """One ``(1, C, H, W)`` image.

    Attributes
    ----------
    calm
        The image without its spikes, which is what our own networks see. Whether a spike is a
        fault or a star is left to the first stage.
    sigma
        The single level for a first stage that takes one.
    """

    noisy: Tensor
    calm: Tensor
    scale: Scale
    noise: NoiseModel
    sigma: float

    def preprocess(self, preprocessor: Preprocessor, advance: Advance, views: int = 1) -> Tensor:
        """The first stage's result, averaged over `views` flips and rotations."""
        is_ours = isinstance(preprocessor, UTransformer) and not preprocessor.blind_channels
        told, tile = (self.noise, TILE) if is_ours else (self.sigma, _FOREIGN_TILE)

        def denoise(tile: Tensor) -> Tensor:
            total = torch.zeros_like(tile)
            for view in range(views):
                turned = orient(tile, view)
                total += unorient(
                    check_output(call_frozen(preprocessor, turned, told), turned.shape), view
                )
            return total / views

        result = map_tiles(
            denoise, self.calm if is_ours else self.noisy, tile=tile, advance=advance
        )
        if not is_ours:
            return result
        return self.at_spikes(self.noisy, restore_brightness(result, self.calm, self.noise))

    def at_spikes(self, source: Tensor, elsewhere: Tensor) -> Tensor:
        """One image's values at the spikes, and another's in the rest."""
        if self.calm is self.noisy:
            return elsewhere
        return torch.where(self.calm == self.noisy, elsewhere, source)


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
        if preprocessed is not None:
            self._preprocessed = batch.matching(preprocessed, "preprocessed")
            used = slice(batch.channel_groups[-1].stop)
            self._reading = preprocessed_scale(
                batch.planes[:, used], self._preprocessed[:, used], data_range
            )

    def noisy(self, index: FrameIndex) -> Frame:
        pixels, given = self._batch.planes[index], self._levels[index[0]]
        scale = Scale.of(pixels, self._data_range)
        noisy = scale.to_unit(pixels)
        noise = noise_for(noisy[0], given, scale)
        sigma = given / scale.span if isinstance(given, float) else noise.effective_sigma(noisy)
        noisy = noisy.to(self._device)
        return Frame(noisy, without_spikes(noisy, noise), scale, noise, sigma)

    def preprocessed(self, index: FrameIndex, scale: Scale) -> Tensor:
        return scale.within(self._reading).to_unit(self._preprocessed[index]).to(self._device)
