"""Step three: our own estimate of the clean image, which does not look at the first stage."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from boostdenoise.arrays.colour import from_opponent, pad_channels, to_opponent, used_channels
from boostdenoise.arrays.filters import orient, pad_to_multiple, unorient, wide_blur
from boostdenoise.devices import fast_precision
from boostdenoise.networks.cues import read_cues
from boostdenoise.networks.extension import Extension
from boostdenoise.networks.saving import bundled
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.brightness import restore_brightness
from boostdenoise.noise.conditioning import conditioned
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.patterns import Cleared
from boostdenoise.noise.tiles import map_noisy_tiles
from boostdenoise.progress import Advance, unwatched

# The extension also runs the network on each one's opposite, so the first four cover all eight.
_VIEWS = (0, 3, 1, 2, 7, 4, 6, 5)
_NEGLIGIBLE_NOISE = 1e-6  # Of the data range: float32's rounding is near.


class Repetition(NamedTuple):
    """What the extension made of the image's repeating itself, which is what it feeds on.

    Attributes
    ----------
    improvement
        Its change to the mean of the U-Transformer's results in two orientations.
    change
        The local energy of that.
    doubt
        That of the difference between the two results, which any detail causes, repeated or not.
    """

    improvement: Tensor
    change: Tensor
    doubt: Tensor


class Estimate(NamedTuple):
    """Our best estimate, the U-Transformer's from one pass, and what the extension found."""

    best: Tensor
    plain: Tensor
    repetition: Repetition | None = None


def is_noiseless(image: Cleared) -> bool:
    """Whether there is no noise to measure anything against."""
    return image.noise.deviation(image.noisy) < _NEGLIGIBLE_NOISE


def denoise(
    network: UTransformer, noisy: Tensor, noise: NoiseModel, advance: Advance = unwatched
) -> Tensor:
    """One pass of a network over an image of any size."""
    with fast_precision(noisy.device):
        return map_noisy_tiles(network, noisy, noise=noise, advance=advance)


def estimate(
    adapted: UTransformer | None, image: Cleared, views: int, advance: Advance = unwatched
) -> Estimate:
    """With the bundled networks or, if there is one, the network that was adapted to the noise."""
    if is_noiseless(image):
        return Estimate(image.noisy.clone(), image.noisy.clone())
    network = adapted or bundled(UTransformer, image.noisy.device)
    noisy, noise, shading = conditioned(image.noisy, image.noise, partial(denoise, network))

    def restored(result: Tensor) -> Tensor:
        return restore_brightness(result.add_(shading), image.noisy, image.noise)

    if adapted or not views:  # The extension can read only the bundled network's features.
        plain = restored(denoise(network, noisy, noise, advance))
        return Estimate(plain, plain)
    on_tile = partial(extended, network, bundled(Extension, noisy.device), views=views)
    best, plain, *found = map_noisy_tiles(on_tile, noisy, noise=noise, advance=advance)
    return Estimate(restored(best), restored(plain), Repetition(*found))


def extended(
    network: UTransformer,
    extension: Extension,
    noisy: Tensor,
    noise: NoiseModel,
    views: int = 1,
) -> tuple[Tensor, ...]:
    """The extension's result, the U-Transformer's, and the fields of `Repetition`."""
    channels, height, width = noisy.shape[1:]
    padded = pad_to_multiple(noisy, network.multiple)
    used = used_channels(torch.tensor([channels], device=noisy.device))
    opponent, cues = pad_channels(to_opponent(padded)), read_cues(padded, noise)

    def run(view: int) -> list[Tensor]:
        with fast_precision(noisy.device):
            results = extension(network, orient(opponent, view), cues.oriented(view), used)
        return [from_opponent(unorient(r, view)[:, :channels, :height, :width]) for r in results]

    best, plain, turned = run(0)
    mean = plain.lerp(turned, 0.5)
    change, doubt = (
        wide_blur(difference.square_().mean(1, keepdim=True), 4)
        for difference in (best - mean, plain - turned)
    )
    best = sum((run(view)[0] for view in _VIEWS[1:views]), best) / views
    return best, plain, best - mean, change, doubt
