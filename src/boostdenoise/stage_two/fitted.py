"""A fine-tuning that is kept, to be applied to later images."""

from __future__ import annotations

import copy
import json
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from boostdenoise.atomic import replacing
from boostdenoise.devices import isolated
from boostdenoise.errors import WeightsError
from boostdenoise.networks.saving import freeze
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.model import NoiseModel
from boostdenoise.stage_two.corrector import Corrector

_FORMAT_VERSION = 4


@dataclass(frozen=True)
class FittedRefiner:
    """What `fit` learnt of one instrument. Pass it to `refine` or `boost` as `refiner`.

    Attributes
    ----------
    noise
        The shared noise model, used where no `sigma` is given.
    adapted
        The network that was fine-tuned on that noise, or None if the bundled one knows it.
    tuned
        The network that was fine-tuned on repeated structure, or None if there was none.
    """

    noise: NoiseModel
    adapted: UTransformer | None = None
    tuned: Corrector | None = None

    def _networks(self) -> nn.ModuleDict:
        networks = {"adapted": self.adapted, "tuned": self.tuned.network if self.tuned else None}
        return nn.ModuleDict({name: net for name, net in networks.items() if net is not None})

    def on(self, device: torch.device) -> FittedRefiner:
        """A frozen copy on `device`."""
        moved = copy.deepcopy(self)
        freeze(moved._networks(), device)
        return moved

    def save(self, path: str | PathLike[str]) -> None:
        """Write one safetensors file. It holds its networks whole, so it outlives ours."""
        networks = self._networks()
        metadata = {"format": str(_FORMAT_VERSION), "noise": self.noise.to_json()}
        metadata |= {name: json.dumps(net._hub_mixin_config) for name, net in networks.items()}
        if self.tuned:
            metadata["corrector"] = json.dumps([self.tuned.put_back, self.tuned.level])
        state = {
            name: value.to("cpu", memory_format=torch.contiguous_format, copy=True)
            for name, value in networks.state_dict().items()
        }
        with replacing(Path(path)) as temporary:
            save_file(state, temporary, metadata)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> FittedRefiner:
        """Read a file that `save` wrote."""
        try:
            with isolated(seed=0), safe_open(path, "pt") as file:
                metadata, state = _migrated(file.metadata(), load_file(path))
                adapted, tuned = (
                    UTransformer(**json.loads(metadata[name])) if name in metadata else None
                    for name in ("adapted", "tuned")
                )
                corrector = Corrector(tuned, *json.loads(metadata["corrector"])) if tuned else None
                fitted = cls(NoiseModel.from_json(metadata["noise"]), adapted, corrector)
                fitted._networks().load_state_dict(state)
        except Exception as error:
            raise WeightsError(
                f"Cannot read a refiner from {path} ({error}); FittedRefiner.save writes one."
            ) from error
        return fitted


def _migrated(
    metadata: dict[str, str], state: dict[str, Tensor]
) -> tuple[dict[str, str], dict[str, Tensor]]:
    """A file's contents in the current format."""
    version = int(metadata["format"])
    if version > _FORMAT_VERSION:
        raise ValueError("it was written by a newer release")
    if version < 3:  # Its network was tuned on the noisy image alone.
        metadata["corrector"] = "[1, 1]"
    if version < 4:  # Beside what was learnt it held the bundled networks, which ours replace.
        state = {name: value for name, value in state.items() if name.startswith("tuned.")}
    return metadata, state
