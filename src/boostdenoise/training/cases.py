"""The refiner's training data: evidence and first stages, computed once and kept on the device."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from boostdenoise.networks.refiner import Evidence, summarise
from boostdenoise.preprocessor import Preprocessor
from boostdenoise.stage_two.effort import EFFORTS
from boostdenoise.stage_two.evidence import Networks, to_network
from boostdenoise.training.feeding import Batch
from boostdenoise.training.rivals import Rival, classical_rival, network_rival
from boostdenoise.training.samples import DrawExamples, Example
from boostdenoise.training.unusual import sometimes_unusual

SIDE = 320
_RIVALS_EACH = 4
_EFFORT_SHARES = (0.2, 0.7, 0.1)


class Problem(NamedTuple):
    """The part of a case that is drawn on the CPU, with the generator that draws the rest."""

    example: Example
    rivals: list[Rival]
    rng: np.random.Generator


def draw_problem(draw: DrawExamples, rng: np.random.Generator) -> Problem:
    """One noisy image, and sometimes a classical filter's result on it."""
    example = sometimes_unusual(draw(1, SIDE, rng)[0], rng)
    return Problem(example, [classical_rival(example, rng)] if rng.random() < 0.45 else [], rng)


@torch.no_grad()
def _prepare(problem: Problem, networks: Networks, others: Sequence[Preprocessor]) -> Batch:
    (clean, noisy, noise), rivals, rng = problem
    network = networks.opinion
    device = network.head.weight.device
    example = Example(clean[None].to(device), noisy[None].to(device), noise)
    # A given level is exact, an estimated one nearly so, and a guess can slip through the check.
    told = noise.amplified(
        np.exp(rng.normal(0, rng.choice([0, 0.025, 0.07], p=[0.55, 0.37, 0.08])))
    )
    effort = list(EFFORTS.values())[rng.choice(len(EFFORTS), p=_EFFORT_SHARES)]
    evidence = networks.gather(example.noisy, told, effort)
    own = [evidence.single] if rng.random() < 0.7 else []
    while len(rivals) + len(own) < _RIVALS_EACH:
        rivals.append(network_rival(example, network, others, rng))
    firsts = [to_network(rival.result.to(device), network) for rival in rivals] + own
    favoured = [rival.is_favoured for rival in rivals] + [False] * len(own)
    return (
        torch.stack(firsts, 1),
        torch.stack([summarise(evidence, first) for first in firsts], 1),
        torch.tensor([favoured], device=device),
        torch.tensor([len(clean)], device=device),
        to_network(example.clean, network),
        *evidence,
    )


class Cases:
    """Evidence costs far more than a training step, so each image serves many."""

    def __init__(
        self,
        problems: Iterable[Problem],
        count: int,
        networks: Networks,
        others: Sequence[Preprocessor],
    ) -> None:
        self._count = count
        self._tensors: list[Tensor] = []
        for index, problem in enumerate(problems):
            case = _prepare(problem, networks, others)
            self._tensors = self._tensors or [t.new_empty(count, *t.shape[1:]) for t in case]
            for kept, tensor in zip(self._tensors, case, strict=True):
                kept[index] = tensor[0]

    def draw_batch(self, size: int, side: int, rng: np.random.Generator) -> Batch:
        """The arguments of `SecondStageObjective`."""
        firsts, summaries, favoured, channels, *images = self._tensors
        corners = (SIDE - side) // 2 + 1
        choices = rng.integers([self._count, _RIVALS_EACH, corners, corners], size=(size, 4))
        case, rival, top, left = torch.from_numpy(choices).to(firsts.device).unbind(1)

        def cut(kept: Tensor, index: Tensor) -> Tensor:
            step = 2 * kept.shape[-1] // SIDE
            squares = kept.unfold(2, side * step // 2, step).unfold(3, side * step // 2, step)
            return squares[index, :, top, left]

        first = cut(firsts.flatten(0, 1), case * _RIVALS_EACH + rival)
        clean, *evidence = (cut(kept, case) for kept in images)
        # Some crops stand for small images, whose summaries are less sure.
        summary, alone = summaries[case, rival], slice(size // 4 + 1)
        summary[alone] = summarise(Evidence(*(t[alone] for t in evidence)), first[alone])
        return (clean, channels[case], first, favoured[case, rival], summary, *evidence)
