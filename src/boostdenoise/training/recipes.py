"""Training each network from a folder of images to a folder of weights."""

import logging
from collections.abc import Callable
from functools import partial
from math import log10
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor

from boostdenoise.errors import InputError
from boostdenoise.networks.extension import Extension
from boostdenoise.networks.fusion import Fusion
from boostdenoise.networks.saving import (
    CONFIG_FILE,
    WEIGHTS_FILE,
    Network,
    bundled,
    bundled_folder,
    load_folder,
    untrained,
)
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.model import NoiseModel
from boostdenoise.stage_two.estimate import extended
from boostdenoise.training.data import Data, load_data
from boostdenoise.training.extension import ExtensionObjective
from boostdenoise.training.first_stage import FirstStageObjective, draw_batch
from boostdenoise.training.fusion import FusionObjective
from boostdenoise.training.loop import CHECKPOINT, Schedule, fit, process_group
from boostdenoise.training.neighbourhoods import Neighbourhoods

_CROPS_PER_SERIES = 64
_log = logging.getLogger(__name__)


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


def _check_crop(crop: int) -> None:
    if crop % 8 or crop < 16:
        raise InputError(f"The crop must be a multiple of 8, at least 16, not {crop}.")


def _validate(
    step: int, data: Data, denoise: Callable[[Tensor, NoiseModel], Tensor], device: torch.device
) -> None:
    with torch.no_grad():
        errors = [
            float((denoise(noisy[None].to(device), noise).cpu() - clean).square().mean())
            for clean, noisy, noise in data.validation
        ]
    if errors:
        _log.info("step %d: %.3f dB on validation images", step, -10 * fmean(map(log10, errors)))


def train_utransformer(
    images: Path,
    output: Path,
    schedule: Schedule,
    crop: int,
    start: str | None,
    device: torch.device,
) -> None:
    """Train from scratch or from `start` (a folder, or "bundled"), or resume `output`."""
    _check_crop(crop)
    network, data = _starting_network(UTransformer, start, output, schedule.seed), load_data(images)
    with process_group(device) as device:

        def save(step: int) -> None:
            network.save_pretrained(output)
            _validate(step, data, network, device)

        draw = partial(draw_batch, data.draw, schedule.batch, crop)
        fit(FirstStageObjective(network), draw, schedule, output, device, save)


def train_extension(
    images: Path,
    output: Path,
    schedule: Schedule,
    crop: int,
    start: str | None,
    device: torch.device,
) -> None:
    """Train the extension of the bundled U-Transformer, which itself stays as it is."""
    _check_crop(crop)
    network, data = _starting_network(Extension, start, output, schedule.seed), load_data(images)
    with process_group(device) as device:
        base = bundled(UTransformer, device)

        def denoise(noisy: Tensor, noise: NoiseModel) -> Tensor:
            return extended(base, network, noisy, noise)[0]

        def save(step: int) -> None:
            network.save_pretrained(output)
            _validate(step, data, denoise, device)

        draw = partial(draw_batch, data.draw, schedule.batch, crop)
        fit(ExtensionObjective(network, base), draw, schedule, output, device, save)


def train_fusion(
    images: Path,
    output: Path,
    schedule: Schedule,
    crop: int,
    start: str | None,
    device: torch.device,
) -> None:
    """Train the fusion network for the bundled U-Transformer, on series made from the images."""
    _check_crop(crop)
    if device.type != "cpu" or schedule.repeats > 1:  # Both need batches that are all of one shape.
        raise InputError("The fusion network trains with --device cpu, and without --repeats.")
    network = _starting_network(Fusion, start, output, schedule.seed)
    series = -(-schedule.steps * schedule.batch // _CROPS_PER_SERIES)
    stock = Neighbourhoods(images, series, schedule.seed, schedule.workers)
    objective = FusionObjective(network, bundled(UTransformer, device))
    draw = partial(stock.draw_batch, schedule.batch, crop)

    def save(step: int) -> None:
        network.save_pretrained(output)

    with process_group(device):
        fit(objective, draw, schedule, output, device, save)
