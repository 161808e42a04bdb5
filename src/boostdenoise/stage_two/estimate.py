"""Step three: our own estimate of the clean image, which does not look at the first stage."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from boostdenoise.arrays.colour import from_opponent, pad_channels, to_opponent, used_channels
from boostdenoise.arrays.filters import orient, pad_to_multiple, unorient
from boostdenoise.devices import fast_precision
from boostdenoise.networks.cues import read_cues
from boostdenoise.networks.extension import Extension, two_views
from boostdenoise.networks.saving import bundled
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.brightness import restore_brightness
from boostdenoise.noise.conditioning import conditioned
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.patterns import Cleared
from boostdenoise.noise.tiles import map_noisy_tiles
from boostdenoise.progress import Advance, unwatched
from boostdenoise.stage_two.effort import EFFORTS, Effort
from boostdenoise.stage_two.patches import where_it_repeats

# The extension also runs the network on each one's opposite, so the first four cover all eight.
_VIEWS = (0, 3, 1, 2, 7, 4, 6, 5)
_NEGLIGIBLE_NOISE = 1e-6  # Of the data range: float32's rounding is near.


class Repetition(NamedTuple):
    """What the extension and the similar patches made of the image's repeating itself.

    Attributes
    ----------
    improvement
        Their change to the mean of the U-Transformer's results in two orientations. It is small, so
        half precision holds it.
    doubt
        The mean squared difference of those two results, which any detail causes, repeated or not.
    extent
        The mean square of the extension's part of the change, over that doubt.
    """

    improvement: Tensor
    doubt: float
    extent: float


class Estimate(NamedTuple):
    """Our best estimate, the U-Transformer's from one pass, and what repetition added."""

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
    adapted: UTransformer | None,
    image: Cleared,
    effort: Effort = EFFORTS["fast"],
    advance: Advance = unwatched,
    *,
    keeps_plain: bool = True,
) -> Estimate:
    """With the bundled networks or, if there is one, the network that was adapted to the noise.

    Without `keeps_plain` the best estimate stands for the plain one too, which saves its memory.
    """
    if is_noiseless(image):
        return Estimate(image.noisy.clone(), image.noisy.clone())
    network = adapted or bundled(UTransformer, image.noisy.device)
    noisy, noise, shading = conditioned(image.noisy, image.noise, partial(denoise, network))

    def restored(result: Tensor) -> Tensor:
        return restore_brightness(result.add_(shading), image.noisy, image.noise)

    if adapted or not effort.views:  # The extension reads only the bundled network's features.
        plain = restored(denoise(network, noisy, noise, advance))
        if not effort.views:
            return Estimate(plain, plain)
        best, turns = plain.clone(), noise.symmetries()
        for view, turned in turns.items():
            best += restored(unorient(denoise(network, orient(noisy, view), turned), view))
        return Estimate(best.div_(1 + len(turns)), plain)
    extension, energies = bundled(Extension, noisy.device), []

    def on_tile(tile: Tensor, noise: NoiseModel) -> tuple[Tensor, ...]:
        best, plain, turned = extended(network, extension, tile, noise, effort.views)
        mean = plain.lerp(turned, 0.5)
        energies.append(torch.stack([best - mean, plain - turned]).square_().flatten(1).mean(1))
        best = where_it_repeats(best, tile, noise, best - mean, effort.searches)
        improvement = (best - mean).bfloat16()
        return (improvement, best, plain) if keeps_plain else (improvement, best)

    improvement, *results = map_noisy_tiles(on_tile, noisy, noise=noise, advance=advance)
    results = list(map(restored, results))
    change, doubt = (torch.stack(energies).mean(0) + 1e-30).tolist()
    return Estimate(results[0], results[-1], Repetition(improvement, doubt, change / doubt))


def extended(
    network: UTransformer,
    extension: Extension,
    noisy: Tensor,
    noise: NoiseModel,
    views: int = 1,
) -> tuple[Tensor, Tensor, Tensor]:
    """The extension's result, and the U-Transformer's upright and turned."""
    channels, height, width = noisy.shape[1:]
    padded = pad_to_multiple(noisy, network.multiple)
    used = used_channels(torch.tensor([channels], device=noisy.device))
    opponent, cues = pad_channels(to_opponent(padded)), read_cues(padded, noise)

    def run(view: int) -> list[Tensor]:
        told = cues.oriented(view)
        with fast_precision(noisy.device):
            seen = two_views(network, orient(opponent, view), told, used)
            results = extension(seen, told), seen.upright, seen.turned
        return [from_opponent(unorient(r, view)[:, :channels, :height, :width]) for r in results]

    best, plain, turned = run(0)
    return sum((run(view)[0] for view in _VIEWS[1:views]), best) / views, plain, turned
