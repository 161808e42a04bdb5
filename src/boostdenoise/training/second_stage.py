"""The training data and the objective of the refiner's starting weights."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from tqdm.auto import trange

from boostdenoise.finetune.adaptive import EFFORTS
from boostdenoise.finetune.evidence import gather, to_network
from boostdenoise.networks.refiner import Evidence, Refiner, summarise
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.preprocessor import Preprocessor
from boostdenoise.training.corruption import log_uniform
from boostdenoise.training.first_stage import relative_error, root_loss
from boostdenoise.training.rivals import simulate_first_stage
from boostdenoise.training.samples import Example

SIDE = 160  # Large enough for a patch search, and for a summary like a whole image's.
_FIRST_STAGES_EACH = 3
# Views and patch search, as the efforts use them.
_SETTINGS = [(effort.views, effort.search) for effort in EFFORTS.values()]
_SETTING_SHARES = (0.25, 0.65, 0.1)


class Case(NamedTuple):
    """One first stage's result on one image, ready for the refiner. Each has a batch axis."""

    evidence: Evidence
    first: Tensor
    clean: Tensor
    summary: Tensor
    channels: Tensor


def _sometimes_extreme(example: Example, rng: np.random.Generator) -> Example:
    """Now and then, a scene in which one opinion is far ahead, as photographs seldom have."""
    clean, noisy, noise = example
    if not noise.is_uniform or np.isfinite(noise.clip).any() or rng.random() > 0.18:
        return example
    if rng.random() < 0.45:  # Nearly pure noise.
        scene = clean.lerp(clean.mean(), float(rng.choice([0.9, 1])))
    else:  # One motif, repeated.
        rows, columns = (torch.arange(SIDE) % int(period) for period in rng.integers(6, 28, 2))
        scene = clean.lerp(clean[:, rows][:, :, columns], rng.uniform(0.6, 1))
    return Example(scene, noisy - clean + scene, noise)


@torch.no_grad()
def prepare_cases(
    draw: Callable[[int, np.random.Generator], Example],
    network: UTransformer,
    others: Sequence[Preprocessor],
    count: int,
    seed: Sequence[int],
) -> list[Case]:
    """Cases from `count` images. Evidence costs far more than a training step, so it is kept."""
    device = network.head.weight.device
    cases = []
    for index in trange(count, disable=None, desc="evidence"):
        rng = np.random.default_rng([*seed, index])
        clean, noisy, noise = _sometimes_extreme(draw(SIDE, rng), rng)
        example = Example(clean[None].to(device), noisy[None].to(device), noise)
        told = noise.amplified(log_uniform(rng, 0.85, 1.15)) if rng.random() < 0.15 else noise
        evidence = gather(
            network, example.noisy, told, *_SETTINGS[rng.choice(len(_SETTINGS), p=_SETTING_SHARES)]
        )
        target, channels = (
            to_network(example.clean, network),
            torch.tensor([len(clean)], device=device),
        )
        firsts = [evidence.single] * (rng.random() < 0.5)
        while len(firsts) < _FIRST_STAGES_EACH:
            firsts.append(to_network(simulate_first_stage(example, network, others, rng), network))
        cases += [
            Case(evidence, first, target, summarise(evidence, first), channels) for first in firsts
        ]
    return cases


def draw_cases(cases: Sequence[Case], side: int, size: int, rng: np.random.Generator) -> Case:
    """A batch of random crops. Each keeps the summary of its whole image."""
    crops = []
    for index in rng.integers(len(cases), size=size):
        case = cases[index]
        top, left = 2 * rng.integers((SIDE - side) // 2 + 1, size=2)
        planes = []
        for image in (*case.evidence, case.first, case.clean):
            step = SIDE // image.shape[-1]
            planes.append(
                image[..., top // step : (top + side) // step, left // step : (left + side) // step]
            )
        crops.append([*planes, case.summary, case.channels])
    *evidence, first, clean, summary, channels = (
        torch.cat(parts) for parts in zip(*crops, strict=True)
    )
    return Case(Evidence(*evidence), first, clean, summary, channels)


class SecondStageObjective(nn.Module):
    """The refiner's error, with a penalty where it exceeds the first stage's."""

    def __init__(self, network: Refiner) -> None:
        super().__init__()
        self.network = network

    def forward(self, case: Case) -> Tensor:
        refined, first = (
            relative_error(image, case.clean, case.evidence.level, case.channels)
            for image in (self.network(case.evidence, case.first, case.summary), case.first)
        )
        # As a ratio, so that harm counts on flat crops too, where all errors are small.
        harm = ((refined + 2e-4) / (first + 2e-4)).log().relu()
        return root_loss(refined) + 0.03 * (4 * harm).log1p().mean()
