"""The extension's training objective."""

from torch import Tensor, nn

from boostdenoise.arrays.colour import used_channels
from boostdenoise.networks.cues import NoiseCues
from boostdenoise.networks.extension import Extension, two_views
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.training.first_stage import relative_error, root_loss


class ExtensionObjective(nn.Module):
    """The loss of an extension of a frozen `base`, on the batches of the first stage."""

    def __init__(self, network: Extension, base: UTransformer) -> None:
        super().__init__()
        self.network = network
        self._bases = (base,)  # Not a submodule, so that it is neither trained nor saved.

    def forward(self, clean: Tensor, noisy: Tensor, channels: Tensor, *told: Tensor) -> Tensor:
        cues = NoiseCues(*told)
        denoised = self.network(two_views(*self._bases, noisy, cues, used_channels(channels)), cues)
        return root_loss(relative_error(denoised, clean, cues.level, channels))
