"""The fusion network's training objective."""

from torch import Tensor, nn

from boostdenoise.arrays.colour import from_opponent, pad_channels, to_opponent
from boostdenoise.networks.cues import NoiseCues
from boostdenoise.networks.fusion import Aligned, Fusion
from boostdenoise.networks.utransformer import UTransformer

# What a neighbour must gain to be let in. Without it, unrelated planes could be mixed in harmlessly
# for the U-Transformer, but not for the steps that follow it in use.
_TOLL = 0.03


class FusionObjective(nn.Module):
    """The log error of a frozen `base` on the fused planes, on the batches of `Neighbourhoods`."""

    def __init__(self, network: Fusion, base: UTransformer) -> None:
        super().__init__()
        self.network = network
        self._bases = (base,)  # Not a submodule, so that it is neither trained nor saved.

    def forward(self, clean: Tensor, *fields: Tensor) -> Tensor:
        count = len(Aligned._fields)
        planes, cues = Aligned(*fields[:count]), NoiseCues(*fields[count:])
        fused = self.network(planes, cues.spectrum)
        denoised, _ = self._bases[0].denoise_opponent(
            pad_channels(to_opponent(fused.noisy)),
            cues._replace(level=cues.level * fused.remaining.sqrt()),
        )
        error = (from_opponent(denoised[:, : clean.shape[1]]) - clean).square().mean((1, 2, 3))
        relative = error / cues.level.square().mean((1, 2, 3))
        return (relative + 0.003).log().mean() + _TOLL * (1 - fused.weights[:, 0, 0]).mean()
