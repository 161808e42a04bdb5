"""Any denoising checkpoint whose architecture spandrel recognises."""

from typing import Any

import torch
from torch import Tensor, nn

from boostdenoise.adapters.pretrained import build_from
from boostdenoise.adapters.weights import State, Weights
from boostdenoise.adapters.wrapping import wrap
from boostdenoise.arrays.filters import mirror_to
from boostdenoise.errors import WeightsError
from boostdenoise.networks.saving import freeze
from boostdenoise.preprocessor import Preprocessor


class _Described(nn.Module):
    """A network that is padded for and called as spandrel describes it.

    Calling the descriptor itself would clamp the output to [0, 1], and fix the noise level of a
    network that takes one.
    """

    def __init__(self, descriptor: Any) -> None:
        super().__init__()
        self.network, self._descriptor = descriptor.model, descriptor
        self.takes_level = descriptor.architecture.id == "DRUNet" or "FDnCNN" in descriptor.tags

    def forward(self, image: Tensor) -> Tensor:
        height, width = image.shape[-2:]
        right, bottom = self._descriptor.size_requirements.get_padding(width, height)
        padded = mirror_to(image, height + bottom, width + right)
        if self.takes_level:
            return self.network(padded)[..., :height, :width]
        return self._descriptor._call_fn(self.network, padded)[..., :height, :width]


def recognise(state: State, device: torch.device, architecture: str | None = None) -> Preprocessor:
    """Build whatever network `state` belongs to, which must be `architecture` if that is given."""
    import spandrel  # It loads torchvision, which is slow and which nothing else here needs.

    try:
        found = spandrel.ModelLoader().load_from_state_dict(state)
    except spandrel.UnsupportedModelError as error:
        raise WeightsError(
            "spandrel does not recognise the architecture of these weights. Choose their own "
            "adapter, or build the network yourself and use adapters.wrap."
        ) from error
    name = found.architecture.id
    if architecture not in (None, name):
        raise ValueError(f"these are {name} weights")
    is_denoiser = found.purpose == "Restoration" and found.input_channels == found.output_channels
    if not is_denoiser or found.scale != 1:
        raise WeightsError(
            f"These {name} weights are not a denoiser's: choose a denoising checkpoint."
        )
    network = _Described(found)
    freeze(network, device)
    return wrap(
        network, sigma="channel" if network.takes_level else None, channels=found.input_channels
    )


def load(weights: Weights | None, device: torch.device) -> Preprocessor:
    if weights is None:
        raise WeightsError("The 'checkpoint' adapter has no default: name the weights.")
    return build_from(recognise, weights, device)
