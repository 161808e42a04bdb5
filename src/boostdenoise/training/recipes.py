"""Training each network from a folder of images to a folder of weights."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from math import log10
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import torch
from torch import Tensor, nn

from boostdenoise.errors import InputError
from boostdenoise.networks.extension import Extension
from boostdenoise.networks.fusion import Fusion
from boostdenoise.networks.saving import (
    CONFIG_FILE,
    WEIGHTS_FILE,
    Network,
    SavedNetwork,
    bundled,
    bundled_folder,
    load_folder,
    untrained,
)
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.model import NoiseModel
from boostdenoise.stage_two.estimate import extended
from boostdenoise.training.data import load_data
from boostdenoise.training.extension import ExtensionObjective
from boostdenoise.training.feeding import DrawBatch
from boostdenoise.training.first_stage import FirstStageObjective, draw_batch
from boostdenoise.training.fusion import FusionObjective
from boostdenoise.training.loop import CHECKPOINT, Schedule, fit, process_group
from boostdenoise.training.neighbourhoods import Neighbourhoods
from boostdenoise.training.samples import Example

_CROPS_PER_SERIES = 64
_log = logging.getLogger(__name__)


class _Recipe(NamedTuple):
    """What a network minimises, on which batches, and how it is scored on held-out images."""

    objective: nn.Module
    draw: DrawBatch
    validation: Sequence[Example] = ()
    denoise: Callable[[Tensor, NoiseModel], Tensor] | None = None


def train(
    name: str,
    images: Path,
    output: Path,
    schedule: Schedule,
    start: str | None,
    device: torch.device,
) -> None:
    """Train the network `name` from scratch or from `start` (a folder, or "bundled"), or resume."""
    if schedule.crop % 8 or schedule.crop < 16:
        raise InputError(f"The crop must be a multiple of 8, at least 16, not {schedule.crop}.")
    kind, recipe_for = _NETWORKS[name]
    network = _starting_network(kind, start, output, schedule.seed)
    with process_group(device) as device:
        recipe = recipe_for(network, images, schedule, device)

        def save(step: int) -> None:
            network.save_pretrained(output)
            _validate(step, recipe, device)

        fit(recipe.objective, recipe.draw, schedule, output, device, save)


def _utransformer(network: UTransformer, images: Path, schedule: Schedule, _: object) -> _Recipe:
    data = load_data(images)
    draw = partial(draw_batch, data.draw, schedule.batch, schedule.crop)
    return _Recipe(FirstStageObjective(network), draw, data.validation, network)


def _extension(
    network: Extension, images: Path, schedule: Schedule, device: torch.device
) -> _Recipe:
    """On the same examples as the bundled U-Transformer, which itself stays as it is."""
    base = bundled(UTransformer, device)
    return _utransformer(base, images, schedule, device)._replace(
        objective=ExtensionObjective(network, base),
        denoise=lambda noisy, noise: extended(base, network, noisy, noise)[0],
    )


def _fusion(network: Fusion, images: Path, schedule: Schedule, device: torch.device) -> _Recipe:
    """For the bundled U-Transformer, on series that are made from the images."""
    if device.type != "cpu" or schedule.repeats > 1:  # Both need batches that are all of one shape.
        raise InputError("The fusion network trains with --device cpu, and without --repeats.")
    series = -(-schedule.steps * schedule.batch // _CROPS_PER_SERIES)
    stock = Neighbourhoods(images, series, schedule.seed, schedule.workers)
    draw = partial(stock.draw_batch, schedule.batch, schedule.crop)
    return _Recipe(FusionObjective(network, bundled(UTransformer, device)), draw)


_NETWORKS: dict[str, tuple[type[SavedNetwork], Callable[..., _Recipe]]] = {
    "utransformer": (UTransformer, _utransformer),
    "extension": (Extension, _extension),
    "fusion": (Fusion, _fusion),
}


def _starting_network(kind: type[Network], start: str | None, output: Path, seed: int) -> Network:
    resumes = (output / CHECKPOINT).exists()
    if (output / WEIGHTS_FILE).exists() and not resumes:
        raise InputError(
            f"{output} holds weights but no run to resume. Choose another output folder."
        )
    folder = bundled_folder(kind) if start is None or start == "bundled" else Path(start)
    if resumes and (output / CONFIG_FILE).exists():
        network = untrained(kind, output)  # The checkpoint has its weights.
    elif start is None:
        network = untrained(kind, folder, seed)
    else:
        network = load_folder(kind, folder, torch.device("cpu")).requires_grad_().train()
    network.check_folder(output)
    return network


def _validate(step: int, recipe: _Recipe, device: torch.device) -> None:
    if not recipe.validation or not (denoise := recipe.denoise):
        return
    with torch.no_grad():
        errors = [
            float((denoise(noisy[None].to(device), noise).cpu() - clean).square().mean())
            for clean, noisy, noise in recipe.validation
        ]
    _log.info("step %d: %.3f dB on validation images", step, -10 * fmean(map(log10, errors)))
