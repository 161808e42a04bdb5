"""A plain deep image prior (Ulyanov et al. 2018), the paper's unsupervised baseline."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from boostdenoise.arrays.filters import mirror_to
from boostdenoise.devices import isolated
from boostdenoise.preprocessor import Sigma, per_image

_WIDTH, _CODE, _SKIP, _LEVELS = 32, 16, 4, 4


def _layer(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.LeakyReLU(0.2))


class _Hourglass(nn.Module):
    def __init__(self, inputs: int, levels: int) -> None:
        super().__init__()
        self.skip = _layer(inputs, _SKIP, 1)
        inner = _Hourglass(_WIDTH, levels - 1) if levels > 1 else nn.Identity()
        self.down = nn.Sequential(_layer(inputs, _WIDTH, stride=2), _layer(_WIDTH, _WIDTH), inner)
        self.up = _layer(_WIDTH + _SKIP, _WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        coarse = F.interpolate(self.down(x), x.shape[-2:], mode="bilinear")
        return self.up(torch.cat([self.skip(x), coarse], 1))


class DeepImagePrior:
    """A `Preprocessor` that fits a random network to each image.

    It stops when it fits the noisy image to within the noise, so no clean image chooses the step.
    """

    def __init__(self, most_steps: int = 1500) -> None:
        self.most_steps = most_steps

    def __call__(self, noisy: Tensor, sigma: Sigma) -> Tensor:
        with isolated(seed=0), torch.enable_grad():
            levels = zip(noisy.split(1), per_image(sigma, len(noisy)), strict=True)
            return torch.cat([self._fit(image.clone(), level) for image, level in levels])

    def _fit(self, noisy: Tensor, sigma: float) -> Tensor:
        target = mirror_to(noisy, 2 << _LEVELS, 2 << _LEVELS)
        network = nn.Sequential(
            _Hourglass(_CODE, _LEVELS), nn.Conv2d(_WIDTH, noisy.shape[1], 1)
        ).to(noisy)
        code = 0.1 * torch.rand(1, _CODE, *target.shape[-2:]).to(
            noisy, memory_format=torch.channels_last
        )
        optimiser = torch.optim.Adam(network.parameters(), 0.01)
        average = torch.zeros_like(target)
        for step in range(self.most_steps):
            output = network(code + torch.randn_like(code) / 30).sigmoid()
            optimiser.zero_grad()
            F.mse_loss(output, target).backward()
            optimiser.step()
            average.lerp_(output.detach(), max(1 / (step + 1), 0.03))
            if F.mse_loss(average, target) < 0.9 * sigma**2:
                break
        return average[..., : noisy.shape[-2], : noisy.shape[-1]]
