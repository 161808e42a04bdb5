"""What the adapters of trained networks share: choosing, building and keeping a checkpoint."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from boostdenoise.adapters.weights import State, Weights, read_state
from boostdenoise.devices import isolated
from boostdenoise.errors import WeightsError
from boostdenoise.preprocessor import Preprocessor, Sigma, per_image

Build = Callable[[State, torch.device], Preprocessor]


class Official(NamedTuple):
    """An official file, and the one noise level that it was trained for, if so."""

    weights: str
    sigma: float | None = None


def nearest_level(sigma: float) -> int:
    """The closest of the three levels, out of 255, that networks are commonly trained for."""
    return min((15, 25, 50), key=lambda level: abs(math.log(max(255 * sigma, 1) / level)))


def build_from(build: Build, weights: Weights, device: torch.device) -> Preprocessor:
    """Read a checkpoint and build its network, or say that it is another one's."""
    with isolated(seed=0):
        state = read_state(weights)
        try:
            return build(state, device)
        except (AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
            name = build.__module__.rpartition(".")[2]
            raise WeightsError(
                f"{weights} is of another architecture than the {name!r} adapter runs. Choose "
                "its own adapter, or 'checkpoint', or build the network and use adapters.wrap."
            ) from error


class OfficialWeights:
    """Runs the official file that suits each image, fetching it when it is first needed."""

    def __init__(
        self, build: Build, choose: Callable[[bool, float], Official], device: torch.device
    ):
        self._build, self._choose, self._device = build, choose, device
        self._networks: dict[str, Preprocessor] = {}

    def __call__(self, noisy: Tensor, sigma: Sigma) -> Tensor:
        levels = zip(noisy.split(1), per_image(sigma, len(noisy)), strict=True)
        return torch.cat([self._denoise(image, level) for image, level in levels])

    def _denoise(self, image: Tensor, sigma: float) -> Tensor:
        weights, trained_for = self._choose(image.shape[1] == 3, sigma)
        if weights not in self._networks:
            self._networks[weights] = build_from(self._build, weights, self._device)
        # Scaling the contrast brings the noise to the trained level. Beyond threefold, the image
        # would be far from anything that the network has seen.
        gain = trained_for / max(sigma, trained_for / 3) if trained_for else 1.0
        scaled = self._networks[weights]((image - 0.5) * gain + 0.5, sigma * gain)
        return (scaled - 0.5) / gain + 0.5


def pretrained(
    build: Build,
    choose: Callable[[bool, float], Official],
    weights: Weights | None,
    device: torch.device,
) -> Preprocessor:
    """The named weights, or else the official ones that ``choose(is_colour, sigma)`` picks."""
    if weights is None:
        return OfficialWeights(build, choose, device)
    return build_from(build, weights, device)
