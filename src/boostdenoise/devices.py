"""Where the work runs, and at what precision."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

import torch

from boostdenoise.errors import InputError


def choose_device(requested: str | torch.device | None = None) -> torch.device:
    """The requested device, or else CUDA or MPS when present, or else the CPU."""
    if requested is None:
        if torch.cuda.is_available():
            return torch.device("cuda")
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    try:
        return torch.empty(0, device=requested).device
    except (RuntimeError, AssertionError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"Device {requested!r} is not usable ({reason}). Try 'cpu'.") from error


def fast_precision(device: torch.device) -> torch.autocast:
    """Autocast to bfloat16 where the hardware has it; emulating it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    # Inside a caller's autocast the cache would outlive a step, and hide the weights' updates.
    return torch.autocast(device.type, torch.bfloat16, enabled=native, cache_enabled=False)


def reproducible(device: torch.device) -> AbstractContextManager[None]:
    """On CUDA, convolutions that give the same bits on every run and do not round float32."""
    if device.type != "cuda":
        return nullcontext()
    cudnn = torch.backends.cudnn
    return cudnn.flags(cudnn.enabled, benchmark=False, deterministic=True, allow_tf32=False)


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Switch off every reduced precision, the caller's included."""
    with torch.autocast(device.type, enabled=False), reproducible(device):
        yield


def _keep_freed_memory() -> None:
    """Free one untouched block of nearly 32 MiB, which saves a tenth of a first call's time.

    glibc hands memory back to the system, to be faulted in again for the next tensor, at a
    threshold that follows the largest block freed so far, up to that size (see mallopt(3)).
    """
    torch.empty(31 << 20, dtype=torch.uint8, device="cpu")


@contextmanager
def isolated(seed: int | None = None) -> Iterator[None]:
    """Run as if the caller had set nothing, and leave the caller's state as it was.

    Inside, inference mode, gradients and autocast are off. With `seed`, torch's global random
    stream is a private one, as building a network needs.
    """
    _keep_freed_memory()
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.no_grad())
        for kind in ("cpu", "cuda", "mps"):
            if torch.is_autocast_enabled(kind):
                stack.enter_context(torch.autocast(kind, enabled=False))
        if seed is not None:
            stack.enter_context(torch.random.fork_rng(devices=[]))
            torch.default_generator.manual_seed(seed)
        yield
