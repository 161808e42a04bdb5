"""Getting batches to the device as fast as it can use them."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from boostdenoise.arrays.filters import orient

#: Tensors whose first axis runs over the examples.
Batch = tuple[Tensor, ...]
DrawBatch = Callable[[np.random.Generator], Batch]


@dataclass
class _Draws(Dataset[Any]):
    draw: Callable[[np.random.Generator], Any]
    seed: int
    rank: int

    def __getitem__(self, index: int) -> Any:
        return self.draw(np.random.default_rng([self.seed, index, self.rank]))


def drawn(
    draw: Callable[[np.random.Generator], Any], indices: range, seed: int, rank: int, workers: int
) -> Iterator[Any]:
    """One draw for each index, in order. Each depends on the seed, its index and the rank alone."""
    yield from DataLoader(
        _Draws(draw, seed, rank),
        batch_size=None,
        sampler=indices,
        num_workers=workers,
        generator=torch.Generator(),  # Or it would advance the global one.
    )


def repeated(batches: Iterator[Batch], repeats: int, device: torch.device) -> Iterator[Batch]:
    """`repeats` batches for each one, mixed from the latest `repeats`, in changing orientations.

    A GPU learns from an example faster than its machine's CPUs can synthesise one.
    """
    recent: deque[Batch] = deque(maxlen=repeats)
    for batch in batches:
        recent.append(tuple(tensor.to(device, non_blocking=True) for tensor in batch))
        if repeats == 1:
            yield recent[0]
        elif len(recent) == repeats:
            for phase in range(repeats):
                yield tuple(_mixed(tensors, phase) for tensors in zip(*recent, strict=True))


def _mixed(tensors: tuple[Tensor, ...], phase: int) -> Tensor:
    # The shares rotate with age, so that the batch keeps its size even if they are unequal.
    shares = [
        tensor[(phase + age) % len(tensors) :: len(tensors)] for age, tensor in enumerate(tensors)
    ]
    return torch.cat([orient(s, age % 8) if s.ndim == 4 else s for age, s in enumerate(shares)])
