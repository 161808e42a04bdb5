"""Steps one and two: gathering evidence from the noisy image, and weighing it."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.devices import fast_precision
from boostdenoise.finetune.caution import hedged, held_back, informative_first
from boostdenoise.finetune.nonlocal_ridge import Search, nonlocal_estimate
from boostdenoise.images.colour import from_opponent, pad_channels, to_opponent
from boostdenoise.images.filters import box_blur, orient, pad_to_multiple, unorient
from boostdenoise.networks.cues import read_cues
from boostdenoise.networks.refiner import Evidence, Refiner, summarise
from boostdenoise.networks.saving import bundled
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.model import NoiseModel

# An estimated spectrum tends to understate coarse noise, which the regression would keep as detail.
_CORRELATED_CAUTION = 2.0
# Flips and rotations, ordered so that the first two and the first four are as unlike as can be.
_VIEWS = (0, 7, 3, 4, 1, 6, 2, 5)


@dataclass(frozen=True)
class Networks:
    """The network that gives the second opinion, and the block that was trained against it."""

    opinion: UTransformer
    refiner: Refiner

    @classmethod
    def bundled(cls, device: torch.device) -> "Networks":
        return cls(bundled(UTransformer, device), bundled(Refiner, device))

    def weigh(
        self, noisy: Tensor, first: Tensor, noise: NoiseModel, views: int, search: Search | None
    ) -> Tensor:
        """The block's estimate of one image and the network's plain one, as a batch of two."""
        evidence = gather(self.opinion, noisy, noise, views, search)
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


def to_network(image: Tensor, network: UTransformer) -> Tensor:
    """An image in the form that `Evidence` holds."""
    return pad_channels(to_opponent(pad_to_multiple(image, network.multiple)))


def gather(
    network: UTransformer, noisy: Tensor, noise: NoiseModel, views: int, search: Search | None
) -> Evidence:
    """Run the network on `views` orientations and, given a `search`, look for similar patches."""
    opponent = to_network(noisy, network)
    cues = read_cues(pad_to_multiple(noisy, network.multiple), noise)
    with fast_precision(noisy.device):
        single, features = network.denoise_opponent(opponent, cues)
        second = single
        for count, view in enumerate(_VIEWS[1:views], start=2):
            turned = cues._replace(level=orient(cues.level, view), maps=orient(cues.maps, view))
            denoised, _ = network.denoise_opponent(orient(opponent, view), turned)
            second = second.lerp(unorient(denoised, view), 1 / count)
    channels = noisy.shape[1]
    # Nothing trains what the network writes into a grey image's empty channels.
    single, second = (pad_channels(image[:, :channels]) for image in (single, second))
    non_local = second
    if search:
        level = F.interpolate(cues.level, scale_factor=2)
        if noise.spectrum is not None:
            level *= _CORRELATED_CAUTION
        non_local = pad_channels(
            nonlocal_estimate(opponent[:, :channels], second[:, :channels], level, noise, search)
        )
    smooth = F.interpolate(
        box_blur(box_blur(F.avg_pool2d(second, 4), 2), 2), scale_factor=4, mode="bilinear"
    )
    return Evidence(opponent, second, single, non_local, smooth, features, cues.level)
