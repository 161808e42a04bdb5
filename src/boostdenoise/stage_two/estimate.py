"""Step three: our own estimate of the clean image."""

from typing import NamedTuple

import torch
from torch import Tensor

from boostdenoise.devices import fast_precision
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.brightness import restore_brightness
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.patterns import Cleared
from boostdenoise.noise.tiles import map_noisy_tiles
from boostdenoise.progress import Advance, unwatched
from boostdenoise.stage_two.effort import Effort
from boostdenoise.stage_two.evidence import Networks, from_network


class Estimate(NamedTuple):
    """Our best estimate, and the U-Transformer's from one pass."""

    best: Tensor
    plain: Tensor


def denoise(
    network: UTransformer, noisy: Tensor, noise: NoiseModel, advance: Advance = unwatched
) -> Tensor:
    """One pass of a network over an image of any size."""
    with fast_precision(noisy.device):
        return map_noisy_tiles(network, noisy, noise=noise, advance=advance)


def estimate(
    adapted: UTransformer | None, image: Cleared, effort: Effort, advance: Advance
) -> Estimate:
    """With the bundled networks or, if there is one, the network that was adapted to the noise."""
    if adapted:
        plain = denoise(adapted, image.noisy, image.noise, advance)
        return Estimate(plain, plain)

    def on_tile(noisy: Tensor, noise: NoiseModel) -> Tensor:
        evidence = Networks.bundled(noisy.device).gather(noisy, noise, effort)
        return from_network(torch.cat([evidence.non_local, evidence.single]), noisy)

    both = map_noisy_tiles(on_tile, image.noisy, noise=image.noise, advance=advance)
    return Estimate(*(restore_brightness(x, image.noisy, image.noise) for x in both.split(1)))
