"""Stage two as published in "Boosting Noise Reduction Effect via Unsupervised Fine-Tuning
Strategy" (Applied Sciences, 2024): a randomly initialised block, fitted to two targets."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from boostdenoise.devices import isolated
from boostdenoise.errors import InputError
from boostdenoise.networks.block import TransformerBlock, conv
from boostdenoise.progress import Advance


@dataclass(frozen=True)
class PaperMethod:
    """Settings of the paper's method: pass an instance as `method`. ``"paper"`` uses the defaults.

    The paper states only `blocks` and the loss weights. The other defaults won a search on
    validation images.

    Attributes
    ----------
    steps, learning_rate
        Of Adam, on the whole image.
    width, blocks
        The size of the network.
    noisy_weight
        λ, the weight of the noisy target. None interpolates the paper's Table 3.
    preprocessed_weight
        The weight of the first stage's result as a target.
    residual
        Whether the network's output is added to its input.
    zero_init
        Whether the last layer starts at zero rather than at random.
    squared
        Whether the two terms are mean squared errors, as the paper names them, or their roots, as
        its Equation 7 prints them.
    """

    steps: int = 100
    learning_rate: float = 1e-4
    width: int = 16
    blocks: int = 1
    noisy_weight: float | None = None
    preprocessed_weight: float = 1.0
    residual: bool = True
    zero_init: bool = True
    squared: bool = False

    def __post_init__(self) -> None:
        if min(self.steps, self.blocks, self.width - 1) < 1 or not self.learning_rate > 0:
            raise InputError("steps, blocks and learning_rate must be positive, and width over 1.")

    def run(
        self, noisy: Tensor, preprocessed: Tensor, sigma: float, advance: Advance, seed: int = 0
    ) -> Tensor:
        """The network's output after the last step."""
        result = preprocessed
        for output in self.iterate(noisy, preprocessed, sigma, seed):
            result = output
            advance(1 / self.steps)
        return result

    def iterate(
        self, noisy: Tensor, preprocessed: Tensor, sigma: float, seed: int = 0
    ) -> Iterator[Tensor]:
        """The network's output after each step, for NCHW images in [0, 1]."""
        channels = noisy.shape[1]
        with isolated(seed):
            head = conv(self.width, channels, 3)
            blocks = (TransformerBlock(self.width) for _ in range(self.blocks))
            network = nn.Sequential(conv(channels, self.width, 3), *blocks, head)
        if self.zero_init:
            nn.init.zeros_(head.weight)
        network.to(noisy, memory_format=torch.channels_last)  # type: ignore[call-overload]
        optimiser = torch.optim.Adam(network.parameters(), self.learning_rate)
        noisy_weight = self.noisy_weight
        if noisy_weight is None:
            noisy_weight = float(np.interp(255 * sigma, [15, 25, 50], [0.2, 0.4, 0.8]))

        def distance(output: Tensor, target: Tensor) -> Tensor:
            error = (output - target).square().mean()
            return error if self.squared else (error + 1e-12).sqrt()

        for step in range(self.steps + 1):
            with torch.enable_grad():
                output = network(preprocessed) + (preprocessed if self.residual else 0)
                loss = noisy_weight * distance(output, noisy)
                loss = loss + self.preprocessed_weight * distance(output, preprocessed)
            if step:
                yield output.detach()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
