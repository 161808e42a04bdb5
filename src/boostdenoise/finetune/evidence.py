"""Steps one and two: gathering evidence from the noisy image, and weighing it."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.devices import fast_precision
from boostdenoise.finetune.caution import hedged, held_back, informative_first
from boostdenoise.finetune.nonlocal_ridge import Search, nonlocal_estimate
from boostdenoise.images.colour import from_opponent, pad_channels, to_opponent, used_channels
from boostdenoise.images.filters import box_blur, orient, pad_to_multiple, unorient
from boostdenoise.networks.cues import read_cues
from boostdenoise.networks.extension import Extension
from boostdenoise.networks.refiner import Evidence, Refiner, summarise
from boostdenoise.networks.saving import bundled
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.model import NoiseModel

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

    def weigh(
        self,
        noisy: Tensor,
        first: Tensor,
        noise: NoiseModel,
        views: int,
        searches: Sequence[Search],
    ) -> Tensor:
        """The block's estimate of one image and the network's plain one, as a batch of two."""
        evidence = self.gather(noisy, noise, views, searches)
        first = to_network(first, self.opinion)
        shown = informative_first(evidence, first) if noise.couples_channels else first
        summary = summarise(evidence, shown)
        with fast_precision(noisy.device):
            refined = self.refiner(evidence, shown, summary)
        if noise.couples_channels:
            refined = held_back(refined, evidence, first)
        else:
            refined = hedged(refined, evidence, first, noisy.shape[1])
        both = torch.cat([refined, evidence.single])
        return from_opponent(both[:, : noisy.shape[1], : noisy.shape[2], : noisy.shape[3]])

    def gather(
        self, noisy: Tensor, noise: NoiseModel, views: int, searches: Sequence[Search]
    ) -> Evidence:
        """Run the extension on `views` orientations, and improve on that with each search."""
        opponent, channels = to_network(noisy, self.opinion), noisy.shape[1]
        cues = read_cues(pad_to_multiple(noisy, self.opinion.multiple), noise)
        used = used_channels(torch.tensor([channels], device=noisy.device))
        with fast_precision(noisy.device):
            if views:
                second, single, features = self.extension(self.opinion, opponent, cues, used)
            else:
                single, features = self.opinion.denoise_opponent(opponent, cues)
                second = single
            for count, view in enumerate(_VIEWS[1:views], start=2):
                turned = orient(opponent, view), cues.oriented(view)
                denoised, _, _ = self.extension(self.opinion, *turned, used)
                second = second.lerp(unorient(denoised, view), 1 / count)
        single, second = single * used, second * used
        non_local = second[:, :channels]
        for search in searches:
            level = F.interpolate(_ASSUMED_LEVEL * cues.level, scale_factor=2)
            noisier = non_local.lerp(opponent[:, :channels], _PUT_BACK)
            non_local = nonlocal_estimate(noisier, non_local, level, noise, search)
        smooth = F.interpolate(
            box_blur(box_blur(F.avg_pool2d(second, 4), 2), 2), scale_factor=4, mode="bilinear"
        )
        return Evidence(
            opponent, second, single, pad_channels(non_local), smooth, features, cues.level
        )


def to_network(image: Tensor, network: UTransformer) -> Tensor:
    """An image in the form that `Evidence` holds."""
    return pad_channels(to_opponent(pad_to_multiple(image, network.multiple)))
