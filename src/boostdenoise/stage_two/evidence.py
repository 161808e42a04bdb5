"""Steps one and two: gathering evidence from the noisy image, and weighing it."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.arrays.colour import from_opponent, pad_channels, to_opponent, used_channels
from boostdenoise.arrays.filters import box_blur, orient, pad_to_multiple, unorient
from boostdenoise.devices import fast_precision
from boostdenoise.networks.cues import NoiseCues, read_cues
from boostdenoise.networks.extension import Extension
from boostdenoise.networks.refiner import Evidence, Refiner
from boostdenoise.networks.saving import bundled
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.model import NoiseModel
from boostdenoise.stage_two.effort import Effort
from boostdenoise.stage_two.nonlocal_ridge import nonlocal_estimate

# The regression runs on the pilot with this share of the removed noise put back, and assumes this
# share of the level. On the noisy image itself it would spoil more of a good pilot than it mends.
_PUT_BACK, _ASSUMED_LEVEL = 0.15, 0.33
# The extension also runs the network on each one's opposite, so the first four cover all eight.
_VIEWS = (0, 3, 1, 2, 7, 4, 6, 5)


@dataclass(frozen=True)
class Networks:
    """The two networks that give the second opinion, and the block trained against them."""

    opinion: UTransformer
    extension: Extension
    refiner: Refiner

    @classmethod
    def bundled(cls, device: torch.device) -> "Networks":
        return cls(*(bundled(kind, device) for kind in (UTransformer, Extension, Refiner)))

    def gather(self, noisy: Tensor, noise: NoiseModel, effort: Effort) -> Evidence:
        """Everything that the block weighs a first stage against."""
        opponent, channels = to_network(noisy, self.opinion), noisy.shape[1]
        cues = self._cues(noisy, noise)
        second, single, features = self._opinions(opponent, cues, channels, effort.views)
        non_local = second[:, :channels]
        for search in effort.searches:
            level = F.interpolate(_ASSUMED_LEVEL * cues.level, scale_factor=2)
            noisier = non_local.lerp(opponent[:, :channels], _PUT_BACK)
            non_local = nonlocal_estimate(noisier, non_local, level, noise, search)
        smooth = F.interpolate(
            box_blur(box_blur(F.avg_pool2d(second, 4), 2), 2), scale_factor=4, mode="bilinear"
        )
        return Evidence(
            opponent, second, single, pad_channels(non_local), smooth, features, cues.level
        )

    def _cues(self, noisy: Tensor, noise: NoiseModel) -> NoiseCues:
        return read_cues(pad_to_multiple(noisy, self.opinion.multiple), noise)

    def _opinions(
        self, noisy: Tensor, cues: NoiseCues, channels: int, views: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The second opinion, and the U-Transformer's plain result and features."""
        used = used_channels(torch.tensor([channels], device=noisy.device))
        with fast_precision(noisy.device):
            if views:
                second, single, features = self.extension(self.opinion, noisy, cues, used)
            else:
                single, features = self.opinion.denoise_opponent(noisy, cues)
                second = single
            for count, view in enumerate(_VIEWS[1:views], start=2):
                turned = orient(noisy, view), cues.oriented(view)
                denoised, _, _ = self.extension(self.opinion, *turned, used)
                second = second.lerp(unorient(denoised, view), 1 / count)
        return second * used, single * used, features


def to_network(image: Tensor, network: UTransformer) -> Tensor:
    """An image in the form that `Evidence` holds."""
    return pad_channels(to_opponent(pad_to_multiple(image, network.multiple)))


def from_network(image: Tensor, like: Tensor) -> Tensor:
    """Invert `to_network`, for an image that had the channels and the size of `like`."""
    return from_opponent(image[:, : like.shape[1], : like.shape[2], : like.shape[3]])
