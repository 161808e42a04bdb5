"""Saving and loading networks, and the weights that ship with the package."""

import json
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import torch
from huggingface_hub import PyTorchModelHubMixin
from safetensors.torch import load_file, save_file
from torch import nn

from boostdenoise.atomic import replacing
from boostdenoise.devices import isolated
from boostdenoise.errors import WeightsError
from boostdenoise.networks.packing import unpacked

BUNDLED = Path(__file__).parent / "weights"
WEIGHTS_FILE = "model.safetensors"

Network = TypeVar("Network", bound="SavedNetwork")


class SavedNetwork(nn.Module, PyTorchModelHubMixin):
    """A module with `save_pretrained` and a `from_pretrained` that refuses mismatched weights."""

    def _save_pretrained(self, save_directory: Path) -> None:
        # safetensors refuses the channels-last layout that the networks run in.
        state = {name: value.contiguous() for name, value in self.state_dict().items()}
        with replacing(save_directory / WEIGHTS_FILE) as temporary:
            save_file(state, temporary)

    @classmethod
    def _from_pretrained(cls, *, model_id: str, **options: Any) -> Any:
        options["strict"] = True
        return super()._from_pretrained(model_id=model_id, **options)


def freeze(network: nn.Module, device: torch.device) -> None:
    """Make a network ready for inference on `device`."""
    network.float().eval().requires_grad_(False)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def untrained(kind: type[Network], folder: Path) -> Network:
    """A new network with the configuration of the one saved in `folder`."""
    return kind(**json.loads((folder / "config.json").read_bytes()))


def load_folder(kind: type[Network], folder: Path, device: torch.device) -> Network:
    """The frozen network that `save_pretrained` wrote to `folder`."""
    try:
        with isolated(seed=0):
            network = untrained(kind, folder)
            network.load_state_dict(unpacked(load_file(folder / WEIGHTS_FILE)))
            freeze(network, device)
    except Exception as error:
        raise WeightsError(
            f"{folder} does not hold a {kind.__name__} ({str(error).splitlines()[0]}). "
            "Name a folder that `save_pretrained` or `boostdenoise train` wrote."
        ) from error
    return network


def bundled_folder(kind: type[SavedNetwork]) -> Path:
    """Where the shipped weights of `kind` lie."""
    return BUNDLED / kind.__name__.lower()


@cache
def bundled(kind: Any, device: torch.device) -> Any:
    """The shipped network of the class `kind`. It is shared: copy it before changing it."""
    return load_folder(kind, bundled_folder(kind), device)
