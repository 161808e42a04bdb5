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
from boostdenoise.networks.extension import Extension
from boostdenoise.networks.refiner import Refiner
from boostdenoise.networks.saving import freeze
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.model import NoiseModel
from boostdenoise.stage_two.corrector import Corrector
from boostdenoise.stage_two.evidence import Networks

_FORMAT_VERSION = "3"
_KINDS = {
    "opinion": UTransformer,
    "extension": Extension,
    "refiner": Refiner,
    "tuned": UTransformer,
}


@dataclass(frozen=True)
class FittedRefiner:
    """What `fit` learnt of one instrument. Pass it to `refine` or `boost` as `refiner`.

    Attributes
    ----------
    noise
        The shared noise model, used where no `sigma` is given.
    """

    noise: NoiseModel
    start: Networks
    tuned: Corrector

    def _modules(self) -> nn.ModuleDict:
        return nn.ModuleDict({**vars(self.start), "tuned": self.tuned.network})

    def on(self, device: torch.device) -> FittedRefiner:
        """A frozen copy on `device`."""
        moved = copy.deepcopy(self)
        freeze(moved._modules(), device)
        return moved

    def save(self, path: str | PathLike[str]) -> None:
        """Write one safetensors file. It holds the untuned networks too, so it outlives ours."""
        modules = self._modules()
        metadata = {name: json.dumps(module._hub_mixin_config) for name, module in modules.items()}
        metadata["corrector"] = json.dumps([self.tuned.put_back, self.tuned.level])
        state = {
            name: value.to("cpu", memory_format=torch.contiguous_format, copy=True)
            for name, value in modules.state_dict().items()
        }
        with replacing(Path(path)) as temporary:
            save_file(
                state,
                temporary,
                {"format": _FORMAT_VERSION, "noise": self.noise.to_json(), **metadata},
            )

    @classmethod
    def load(cls, path: str | PathLike[str]) -> FittedRefiner:
        """Read a file that `save` wrote."""
        try:
            with isolated(seed=0), safe_open(path, "pt") as file:
                metadata, state = file.metadata(), load_file(path)
                _migrate(metadata, state)
                *start, tuned = (kind(**json.loads(metadata[n])) for n, kind in _KINDS.items())
                corrector = Corrector(tuned, *map(float, json.loads(metadata["corrector"])))
                fitted = cls(NoiseModel.from_json(metadata["noise"]), Networks(*start), corrector)
                fitted._modules().load_state_dict(state)
        except Exception as error:
            raise WeightsError(
                f"Cannot read a refiner from {path} ({error}); FittedRefiner.save writes one."
            ) from error
        return fitted


def _migrate(metadata: dict[str, str], state: dict[str, Tensor]) -> None:
    """Bring a file's contents to the current format."""
    version = int(metadata["format"])
    if version > int(_FORMAT_VERSION):
        raise ValueError("it was written by a newer release")
    if version < 2:  # Its second opinion was a plain mean, as an untrained extension's is.
        width = UTransformer(**json.loads(metadata["opinion"])).feature_width
        extension = Extension(width, widths=(4, 4), stages=("", "", ""))
        metadata["extension"] = json.dumps(extension._hub_mixin_config)
        state.update(extension.state_dict(prefix="extension."))
    if version < 3:  # Its network was tuned on the noisy image alone.
        metadata["corrector"] = "[1, 1]"
