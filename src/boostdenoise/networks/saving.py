"""Saving and loading networks, and the weights that ship with the package."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from inspect import signature
from pathlib import Path
from typing import Any, TypeVar

import torch
from huggingface_hub import PyTorchModelHubMixin
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from boostdenoise.atomic import replacing
from boostdenoise.devices import isolated
from boostdenoise.errors import WeightsError
from boostdenoise.networks.packing import unpacked

BUNDLED = Path(__file__).parent / "weights"
CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
_CARD_FILE = "README.md"

Network = TypeVar("Network", bound="SavedNetwork")


class SavedNetwork(nn.Module, PyTorchModelHubMixin):
    """A module with `save_pretrained` and a `from_pretrained` that refuses mismatched weights."""

    def save_pretrained(
        self, save_directory: str | Path, *, push_to_hub: bool = False, **options: Any
    ) -> str | None:
        """Write the configuration and the weights to a folder, as the Hub's libraries do.

        An earlier save stays whole until this one is written. Other models' files are refused.
        """
        folder = Path(save_directory)
        self.check_folder(folder)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with (
                replacing(folder / WEIGHTS_FILE) as weights,
                replacing(folder / CONFIG_FILE) as config,
                tempfile.TemporaryDirectory(dir=folder) as scratch,
            ):
                # The Hub's method starts by deleting the configuration, so it writes elsewhere.
                super().save_pretrained(scratch, **options)
                shutil.move(Path(scratch, WEIGHTS_FILE), weights)
                shutil.move(Path(scratch, CONFIG_FILE), config)
                if not (folder / _CARD_FILE).exists():
                    shutil.move(Path(scratch, _CARD_FILE), folder)
        except (OSError, SafetensorError) as error:
            raise WeightsError(f"Cannot write to {folder} ({error}).") from error
        options.setdefault("repo_id", folder.name)
        return self.push_to_hub(**options) if push_to_hub else None

    def check_folder(self, folder: Path) -> None:
        """Refuse a folder that cannot be written, or where saving would replace a foreign file."""
        try:
            nearest = next(path for path in (folder, *folder.parents) if path.exists())
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise WeightsError(f"Cannot write to {folder} ({error.strerror}).") from error
        if not self._may_replace(folder / CONFIG_FILE, folder / WEIGHTS_FILE):
            raise WeightsError(
                f"{folder} holds a {CONFIG_FILE} or {WEIGHTS_FILE} that is not a "
                f"{type(self).__name__}'s. Choose another output folder."
            )

    def _may_replace(self, config: Path, weights: Path) -> bool:
        try:
            if config.exists():
                parameters = signature(type(self).__init__).parameters.keys() - {"self"}
                return json.loads(config.read_bytes()).keys() == parameters
            if weights.exists():
                with safe_open(weights, "pt") as file:
                    return set(file.keys()) == self.state_dict().keys()
        except (AttributeError, OSError, SafetensorError, ValueError):
            return False
        return True

    def _save_pretrained(self, save_directory: Path) -> None:
        # safetensors refuses the channels-last layout that the networks run in.
        state = {name: value.contiguous() for name, value in self.state_dict().items()}
        save_file(state, save_directory / WEIGHTS_FILE)

    @classmethod
    def _from_pretrained(cls, *, model_id: str, **options: Any) -> Any:
        options["strict"] = True
        return super()._from_pretrained(model_id=model_id, **options)


def freeze(network: nn.Module, device: torch.device) -> None:
    """Make a network ready for inference on `device`."""
    network.float().eval().requires_grad_(False)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


@contextmanager
def _reading(kind: type[SavedNetwork], folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise WeightsError(
            f"{folder} does not hold a {kind.__name__} ({str(error).splitlines()[0]}). "
            "Name a folder that `save_pretrained` or `boostdenoise train` wrote."
        ) from error


def untrained(kind: type[Network], folder: Path, seed: int = 0) -> Network:
    """A new network with the configuration of the one saved in `folder`."""
    with _reading(kind, folder), isolated(seed):
        return kind(**json.loads((folder / CONFIG_FILE).read_bytes()))


def load_folder(kind: type[Network], folder: Path, device: torch.device) -> Network:
    """The frozen network that `save_pretrained` wrote to `folder`."""
    network = untrained(kind, folder)
    with _reading(kind, folder), isolated():
        network.load_state_dict(unpacked(load_file(folder / WEIGHTS_FILE)))
        freeze(network, device)
    return network


def bundled_folder(kind: type[SavedNetwork]) -> Path:
    """Where the shipped weights of `kind` lie."""
    return BUNDLED / kind.__name__.lower()


@cache
def bundled(kind: Any, device: torch.device) -> Any:
    """The shipped network of the class `kind`. It is shared: copy it before changing it."""
    return load_folder(kind, bundled_folder(kind), device)
