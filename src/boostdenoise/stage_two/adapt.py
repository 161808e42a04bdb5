"""Step two: fine-tuning on the image's own noise, where the bundled network does not know it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from skimage import data
from torch import Tensor

from boostdenoise.arrays.colour import luminance
from boostdenoise.arrays.filters import box_blur, orient, random_crop
from boostdenoise.devices import fast_precision
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.description import SKEWED, direction_of_streaks, shape_of_distribution
from boostdenoise.noise.grain import is_hollow
from boostdenoise.noise.model import FREQUENCIES, NoiseModel
from boostdenoise.noise.patterns import Cleared
from boostdenoise.noise.robust import middle_window
from boostdenoise.noise.synthesis import add_noise
from boostdenoise.progress import Advance, part
from boostdenoise.stage_two.tuning import TrainingBatch, fine_tune

_STEPS, _RATE = 32, 0.01  # For each of the two rounds.
_BATCH, _CROP = 8, 48
_OWN_SCENES = 6  # Beside three stock photographs.
_MOST_IMAGES, _SCENE_SIDE = 4, 512
# A long dark tail is speckle on a log scale, as in OCT. It is measured in the empty background, but
# in tissue the optics make it coarser. On simulated scans this factor stands in best for that.
_IN_TISSUE = 1.3


class Adaptation(NamedTuple):
    """A network for this noise, or None if the bundled one serves; its steps; and the reason."""

    network: UTransformer | None = None
    steps: int = 0
    reason: str = "not run: the bundled network knows this noise, and little repeats"


def adapt(
    start: UTransformer, images: Sequence[Cleared], length: int, seed: int, advance: Advance
) -> Adaptation:
    """Fine-tune once for all `images`, for `length` times the usual number of steps.

    Noise drawn from the model is added to clean scenes. At first these are stock photographs.
    Once the network can denoise the images themselves, its results join them.
    """
    unfamiliar = [image for image in images if unfamiliar_traits(image.noise)]
    if 2 * len(unfamiliar) <= len(images):
        return Adaptation()
    samples = [_sample(image) for image in unfamiliar[:: -(-len(unfamiliar) // _MOST_IMAGES)]]
    noise, steps = replace(samples[0].noise, levels=None), length * _STEPS
    rng = np.random.default_rng(seed)

    def tuned(network: UTransformer, scenes: list[Tensor]) -> UTransformer:
        scenes = [*scenes, *map(_halved, scenes)]
        batches = _batches(scenes, noise, steps, rng)
        return fine_tune(network, batches, steps, _RATE, part(advance, 0.5))

    photographs = _stock_photographs(samples[0].noisy)
    network = tuned(start, photographs)
    with fast_precision(samples[0].noisy.device):
        own = [network(sample.noisy, sample.noise) for sample in samples]
    network = tuned(network, photographs + own * (_OWN_SCENES // len(own)))
    return Adaptation(
        network, 2 * steps, f"ran: the noise is {' and '.join(unfamiliar_traits(noise))}"
    )


def unfamiliar_traits(noise: NoiseModel) -> list[str]:
    """In plain words, what the bundled network has never seen of the noise's random part."""
    traits = []
    if noise.anisotropy is not None:
        traits.append(f"drawn out {direction_of_streaks(noise)}")
    elif is_hollow(noise.amplitude_at(np.array(FREQUENCIES))[0]):
        traits.append("weaker at coarse scales than at fine ones")
    if noise.distribution is not None:
        traits.append(shape_of_distribution(noise))
    return traits


def _sample(image: Cleared) -> Cleared:
    window = middle_window(image.noisy, _SCENE_SIDE)
    return Cleared(image.noisy[(..., *window)], image.noise.within(window, image.noisy.shape))


def _stock_photographs(like: Tensor) -> list[Tensor]:
    """Public-domain pictures that scikit-image installs, with the channels and range of `like`."""
    dark, bright = box_blur(like, 2).flatten().quantile(like.new_tensor([0.005, 0.995]))
    pictures = (like.new_tensor(load()) / 255 for load in (data.coffee, data.chelsea, data.rocket))
    colour = (dark.lerp(bright, picture.permute(2, 0, 1)[None]) for picture in pictures)
    return [picture if like.shape[1] == 3 else luminance(picture) for picture in colour]


def _halved(scene: Tensor) -> Tensor:
    """At half its size a scene is sharper, and what noise it had left is weaker."""
    size = [-(-side // 2) for side in scene.shape[-2:]]
    return F.interpolate(scene.cpu(), size, mode="bicubic", antialias=True).to(scene.device)


def _batches(
    scenes: list[Tensor], noise: NoiseModel, steps: int, rng: np.random.Generator
) -> Iterator[TrainingBatch]:
    generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
    drawn = noise.amplified(_IN_TISSUE) if noise.skewness < -SKEWED else noise
    for _ in range(steps):
        crops = (random_crop(scenes[i], _CROP, rng) for i in rng.integers(len(scenes), size=_BATCH))
        # Turned, so that streaks left in a scene do not line up with the new ones.
        clean = torch.cat([orient(crop, int(rng.integers(8))) for crop in crops])
        yield TrainingBatch(add_noise(clean, drawn, generator), noise, clean)
