"""The resumable training loop, for one process or many."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from tqdm.auto import trange

from boostdenoise.atomic import replacing
from boostdenoise.errors import InputError, WeightsError
from boostdenoise.training.descent import Descent
from boostdenoise.training.feeding import DrawBatch, drawn, repeated

CHECKPOINT = "checkpoint.pt"
_FORMAT_VERSION = 1
_WARMUP_STEPS = 60
_DECAY_SHARE = 0.7


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train.

    Attributes
    ----------
    batch, crop
        The examples in each step of one process, and their side in pixels.
    repeats
        The steps in which each example takes part, each time turned another way.
    workers
        Further processes that draw examples. The result does not depend on their number.
    """

    steps: int
    batch: int = 16
    crop: int = 64
    learning_rate: float = 1e-3
    seed: int = 0
    checkpoint_every: int = 500
    repeats: int = 1
    workers: int = 0
    compiled: bool = False

    def __post_init__(self) -> None:
        if not self.learning_rate > 0:
            raise InputError(f"The learning rate must be positive, not {self.learning_rate}.")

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
    draw_batch: DrawBatch,
    schedule: Schedule,
    folder: Path,
    device: torch.device,
    on_checkpoint: Callable[[int], None],
) -> None:
    """Minimise ``objective(*draw_batch(rng))``, continuing from `folder`'s checkpoint if any.

    A batch depends only on the seed, the step and the process, so a resumed run is identical to an
    uninterrupted one. The first process saves, and calls `on_checkpoint` with the steps done.
    """
    rank, repeats = process_rank(), schedule.repeats
    objective.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    descent = Descent(objective, device, schedule.compiled)
    start = _resume(folder / CHECKPOINT, descent)
    if start >= schedule.steps and rank == 0:
        on_checkpoint(start)  # The run may have stopped just after its last checkpoint.
    draws = range(start // repeats, schedule.steps // repeats + repeats)
    fresh = drawn(draw_batch, draws, schedule.seed, rank, schedule.workers)
    batches = islice(repeated(fresh, repeats, device), start % repeats, None)
    quiet = True if rank else None
    steps = trange(start, schedule.steps, initial=start, total=schedule.steps, disable=quiet)
    for step, batch in zip(steps, batches, strict=False):
        descent.step(batch, schedule.rate_at(step))
        done = step + 1
        if done % schedule.checkpoint_every and done < schedule.steps:
            continue
        if not all(parameter.isfinite().all() for parameter in objective.parameters()):
            raise InputError(f"Training diverged before step {done}. Lower the learning rate.")
        if rank == 0:
            _save(folder / CHECKPOINT, descent, done)
            on_checkpoint(done)


def _save(path: Path, descent: Descent, step: int) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as temporary:
            torch.save({"format": _FORMAT_VERSION, "step": step, **descent.state_dict()}, temporary)
    except (OSError, RuntimeError) as error:  # torch reports a full disk as a RuntimeError.
        raise WeightsError(
            f"Cannot write {path} ({error}). Make room, and run the command again to resume."
        ) from error


def _resume(path: Path, descent: Descent) -> int:
    if not path.exists():
        return 0
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        descent.load_state_dict(state)
        return int(state["step"])
    except Exception as error:
        raise InputError(
            f"{path} is damaged or belongs to another network. Choose another output folder."
        ) from error
