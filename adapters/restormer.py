"""Restormer (Zamir et al. 2022): the U-Transformer at the paper's size, under other names."""

import torch

from boostdenoise.adapters.pretrained import Official, pretrained
from boostdenoise.adapters.weights import State, Weights
from boostdenoise.adapters.wrapping import wrap
from boostdenoise.networks.saving import freeze
from boostdenoise.networks.utransformer import PAPER_SIZE, UTransformer
from boostdenoise.preprocessor import Preprocessor

_PREFIXES = {
    "patch_embed.proj": "stem",
    "latent": "stages.3",
    "output": "head",
    **{f"encoder_level{n}": f"stages.{n - 1}" for n in (1, 2, 3)},
    **{f"decoder_level{n}": f"stages.{7 - n}" for n in (1, 2, 3)},
    **{f"down{n}_{n + 1}.body.0": f"down.{n - 1}" for n in (1, 2, 3)},
    **{f"up{n + 1}_{n}.body.0": f"up.{n - 1}" for n in (1, 2, 3)},
    **{f"reduce_chan_level{n}": f"merge.{n - 1}" for n in (2, 3)},
    # Restormer's refinement blocks simply follow the four of its last decoder stage.
    **{f"refinement.{n}": f"stages.6.{4 + n}" for n in range(4)},
}


def _rename(key: str) -> str:
    for theirs, ours in _PREFIXES.items():
        if key.startswith(f"{theirs}."):
            return ours + key.removeprefix(theirs).replace(".body.", ".")
    raise KeyError(key)


def _build(state: State, device: torch.device) -> Preprocessor:
    channels = len(state["output.weight"])
    network = UTransformer(**PAPER_SIZE, blind_channels=channels)
    network.load_state_dict({_rename(key): value for key, value in state.items()})
    freeze(network, device)
    return wrap(network, channels=channels)


def _official(is_colour: bool, sigma: float) -> Official:
    kind = "color" if is_colour else "gray"
    return Official(f"hf://deepinv/Restormer/gaussian_{kind}_denoising_blind.pth")


def load(weights: Weights | None, device: torch.device) -> Preprocessor:
    return pretrained(_build, _official, weights, device)
