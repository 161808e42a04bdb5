"""The resumable training loop, for one process or many."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn
from tqdm.auto import trange

from boostdenoise.devices import fast_precision
from boostdenoise.errors import InputError
from boostdenoise.images.atomic import replacing

CHECKPOINT = "checkpoint.pt"
_FORMAT_VERSION = 1
_WARMUP_STEPS = 60
_DECAY_SHARE = 0.7


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train. `batch` counts the examples of one process."""

    steps: int
    batch: int = 16
    learning_rate: float = 1e-3
    seed: int = 0
    checkpoint_every: int = 500

    def rate_at(self, step: int) -> float:
        """Warm up, hold, then fall linearly to zero."""
        decay = (self.steps - step) / (_DECAY_SHARE * self.steps)
        return self.learning_rate * min((step + 1) / _WARMUP_STEPS, 1, decay)


@contextmanager
def process_group(device: torch.device) -> Iterator[torch.device]:
    """Join the other processes if `torchrun` started this one, and yield this process's device."""
    if "WORLD_SIZE" not in os.environ:
        yield device
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield device
    finally:
        dist.destroy_process_group()


def process_rank() -> int:
    """This process's number in its group; 0 when it is alone."""
    return dist.get_rank() if dist.is_initialized() else 0


def fit(
    objective: nn.Module,
    draw_batch: Callable[[int, np.random.Generator], Any],
    schedule: Schedule,
    folder: Path,
    device: torch.device,
    on_checkpoint: Callable[[int], None],
) -> None:
    """Minimise ``objective(draw_batch(size, rng))``, continuing from `folder`'s checkpoint if any.

    A batch depends only on the seed, the step and the process, so a resumed run is identical to an
    uninterrupted one. The first process saves, and calls `on_checkpoint` with the steps done.
    """
    from timm.optim import Muon  # timm loads torchvision, which only training needs.

    rank = process_rank()
    objective.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = Muon(objective.parameters(), weight_decay=0.1, momentum=0.9, nesterov=True)
    start = _resume(folder / CHECKPOINT, objective, optimiser)
    loss_of: Callable[[Any], Tensor] = (
        nn.parallel.DistributedDataParallel(objective) if dist.is_initialized() else objective
    )
    quiet = True if rank else None
    for step in trange(start, schedule.steps, initial=start, total=schedule.steps, disable=quiet):
        for group in optimiser.param_groups:
            group["lr"] = schedule.rate_at(step)
        batch = draw_batch(schedule.batch, np.random.default_rng([schedule.seed, step, rank]))
        with fast_precision(device):
            loss = loss_of(batch)
        loss.backward()
        nn.utils.clip_grad_norm_(objective.parameters(), 1.0, error_if_nonfinite=True)
        optimiser.step()
        optimiser.zero_grad()
        done = step + 1
        if rank == 0 and (done % schedule.checkpoint_every == 0 or done == schedule.steps):
            state = {"model": objective.state_dict(), "optimiser": optimiser.state_dict()}
            folder.mkdir(parents=True, exist_ok=True)
            with replacing(folder / CHECKPOINT) as temporary:
                torch.save({"format": _FORMAT_VERSION, "step": done, **state}, temporary)
            on_checkpoint(done)


def _resume(path: Path, objective: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    if not path.exists():
        return 0
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        objective.load_state_dict(state["model"])
        optimiser.load_state_dict(state["optimiser"])
        return int(state["step"])
    except Exception as error:
        raise InputError(
            f"{path} is damaged or belongs to another network. Choose another output folder."
        ) from error
