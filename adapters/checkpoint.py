"""Any denoising checkpoint whose architecture spandrel recognises."""

import torch

from boostdenoise.adapters.pretrained import build_from
from boostdenoise.adapters.weights import State, Weights
from boostdenoise.adapters.wrapping import wrap
from boostdenoise.errors import WeightsError
from boostdenoise.networks.saving import freeze
from boostdenoise.preprocessor import Preprocessor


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
    # spandrel's own call fixes the noise level and clamps the output, so the bare module is used.
    network = found.model
    freeze(network, device)
    takes_level = name == "DRUNet" or "FDnCNN" in found.tags
    return wrap(
        network,
        sigma="channel" if takes_level else None,
        channels=found.input_channels,
        multiple=found.size_requirements.multiple_of,
        minimum=found.size_requirements.minimum,
    )


def load(weights: Weights | None, device: torch.device) -> Preprocessor:
    if weights is None:
        raise WeightsError("The 'checkpoint' adapter has no default: name the weights.")
    return build_from(recognise, weights, device)
