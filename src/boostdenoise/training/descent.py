"""One step of gradient descent, which a lone GPU replays as a CUDA graph."""

from typing import Any

import torch
import torch.distributed as dist
from torch import nn

from boostdenoise.devices import fast_precision
from boostdenoise.training.feeding import Batch

_STEPS_BEFORE_CAPTURE = 3
_STREAMS = 8


class Descent:
    """Muon on ``objective(*batch)``.

    A step of these small networks is thousands of short kernels, which Python cannot launch as
    fast as a GPU runs them. So after a few ordinary steps, one is recorded and then replayed.
    """

    def __init__(self, objective: nn.Module, device: torch.device, compiled: bool) -> None:
        from timm.optim import Muon  # timm loads torchvision, which only training needs.

        self._device, self._objective = device, objective
        self._replays = device.type == "cuda" and not dist.is_initialized()
        shared = (
            nn.parallel.DistributedDataParallel(objective) if dist.is_initialized() else objective
        )
        self._loss_of = torch.compile(shared, dynamic=False) if compiled else shared
        self._rate = torch.zeros((), device=device if self._replays else "cpu")
        self._optimiser = Muon(
            objective.parameters(),
            weight_decay=0.1,
            momentum=0.9,
            nesterov=True,
            capturable=self._replays,
        )
        self._steps = 0
        self._graph: torch.cuda.CUDAGraph | None = None
        self._recorded_batch: Batch = ()
        self._stream = torch.cuda.Stream(device) if self._replays else None

    def state_dict(self) -> dict[str, Any]:
        return {"model": self._objective.state_dict(), "optimiser": self._optimiser.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Continue from `state_dict`, which may come from another kind of device."""
        self._objective.load_state_dict(state["model"])
        for group in state["optimiser"]["param_groups"]:
            group["capturable"] = self._replays
        self._optimiser.load_state_dict(state["optimiser"])

    def step(self, batch: Batch, rate: float) -> None:
        self._rate.fill_(rate)
        for group in self._optimiser.param_groups:
            group["lr"] = self._rate if self._replays else rate
        if self._stream is None:
            self._descend(batch)
            return
        with torch.cuda.device(self._device):
            self._step_on_gpu(batch, self._stream)

    def _descend(self, batch: Batch) -> None:
        self._optimiser.zero_grad()
        with fast_precision(self._device):
            loss = self._loss_of(*batch)
        loss.backward()
        nn.utils.clip_grad_norm_(self._objective.parameters(), 1.0)
        if self._graph is None:
            self._optimiser.step()
        else:
            self._update_side_by_side()

    def _update_side_by_side(self) -> None:
        """Muon's matrices are too small to fill a GPU, so several streams each take a share."""
        (group,), main = self._optimiser.param_groups, torch.cuda.current_stream()
        parameters, streams = group["params"], [torch.cuda.Stream() for _ in range(_STREAMS)]
        for index, stream in enumerate(streams):
            stream.wait_stream(main)
            with torch.cuda.stream(stream):
                group["params"] = parameters[index::_STREAMS]
                self._optimiser.step()
        group["params"] = parameters
        for stream in streams:
            main.wait_stream(stream)

    def _step_on_gpu(self, batch: Batch, stream: torch.cuda.Stream) -> None:
        self._steps += 1
        if self._steps <= _STEPS_BEFORE_CAPTURE:
            torch.cuda.synchronize()
            with torch.cuda.stream(stream):
                self._descend(batch)
            torch.cuda.synchronize()
            return
        if self._graph is None:
            self._graph = torch.cuda.CUDAGraph()
            self._recorded_batch = tuple(tensor.clone() for tensor in batch)
            with torch.cuda.graph(self._graph, stream=stream):
                self._descend(self._recorded_batch)
        for recorded, tensor in zip(self._recorded_batch, batch, strict=True):
            recorded.copy_(tensor)
        self._graph.replay()
