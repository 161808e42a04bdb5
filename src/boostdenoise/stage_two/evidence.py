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
from boostdenoise.networks.refiner import Evidence, Refiner, summarise
from boostdenoise.networks.saving import bundled
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.model import NoiseModel
from boostdenoise.stage_two.caution import hedged, held_back, informative_first, own_share
from boostdenoise.stage_two.nonlocal_ridge import Search, nonlocal_estimate

# The regression runs on the pilot with this share of the removed noise put back, and assumes this
# share of the level. On the noisy image itself it would spoil more of a good pilot than it mends.
_PUT_BACK, _ASSUMED_LEVEL = 0.15, 0.33
# The extension also runs the network on each one's opposite, so the first four cover all eight.
_VIEWS = (0, 3, 1, 2, 7, 4, 6, 5)
_SECOND_LOOK_NOISE = 0.55


@dataclass(frozen=True)
class Inquiry:
    """How much evidence to gather.

    Attributes
    ----------
    views
        Orientations over which the extension is averaged. With none, it does not run.
    second_look
        The weight of denoising that result again, in half as many views.
    searches
        The rounds of looking for similar patches, each of which starts from the last one's result.
    """

    views: int = 0
    second_look: float = 0.0
    searches: tuple[Search, ...] = ()


@dataclass(frozen=True)
class Networks:
    """The two networks that give the second opinion, and the block trained against them."""

    opinion: UTransformer
    extension: Extension
    refiner: Refiner

    @classmethod
    def bundled(cls, device: torch.device) -> "Networks":
        return cls(*(bundled(kind, device) for kind in (UTransformer, Extension, Refiner)))

    def weigh(self, noisy: Tensor, first: Tensor, noise: NoiseModel, inquiry: Inquiry) -> Tensor:
        """The block's estimate of one image and the network's plain one, as a batch of two."""
        evidence = self.gather(noisy, noise, inquiry)
        first = to_network(first, self.opinion)
        shown = informative_first(evidence, first) if noise.couples_channels else first
        summary = summarise(evidence, shown)
        with fast_precision(noisy.device):
            refined = self.refiner(evidence, shown, summary)
        if noise.couples_channels:
            refined = held_back(refined, evidence, first)
        else:
            if inquiry.second_look:
                change = self._second_look(evidence, noisy, noise, inquiry.views // 2)
                refined += inquiry.second_look * own_share(refined, evidence, first) * change
            refined = hedged(refined, evidence, first, noisy.shape[1])
        return from_network(torch.cat([refined, evidence.single]), noisy)

    def gather(self, noisy: Tensor, noise: NoiseModel, inquiry: Inquiry) -> Evidence:
        """Everything that the block weighs a first stage against."""
        opponent, channels = to_network(noisy, self.opinion), noisy.shape[1]
        cues = self._cues(noisy, noise)
        second, single, features = self._opinions(opponent, cues, channels, inquiry.views)
        non_local = second[:, :channels]
        for search in inquiry.searches:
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

    def _second_look(
        self, evidence: Evidence, noisy: Tensor, noise: NoiseModel, views: int
    ) -> Tensor:
        """How the second opinion changes when it is denoised again, turned and a little noisy.

        The block must not see this, as it would take it for a sign of a wrong noise level.
        """
        calmer = orient(evidence.second.lerp(evidence.noisy, _SECOND_LOOK_NOISE), _VIEWS[1])
        cues = self._cues(noisy, noise)._replace(level=_SECOND_LOOK_NOISE * evidence.level)
        again, _, _ = self._opinions(calmer, cues.oriented(_VIEWS[1]), noisy.shape[1], views)
        return unorient(again, _VIEWS[1]) - evidence.second


def to_network(image: Tensor, network: UTransformer) -> Tensor:
    """An image in the form that `Evidence` holds."""
    return pad_channels(to_opponent(pad_to_multiple(image, network.multiple)))


def from_network(image: Tensor, like: Tensor) -> Tensor:
    """Invert `to_network`, for an image that had the channels and the size of `like`."""
    return from_opponent(image[:, : like.shape[1], : like.shape[2], : like.shape[3]])
