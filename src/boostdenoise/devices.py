"""Where the work runs, and at what precision.

Nothing here writes to torch's global settings, which all of the caller's threads share. Autocast,
gradient modes and `TorchFunctionMode` belong to the thread that enters them.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from boostdenoise.errors import InputError

_log = logging.getLogger(__name__)

_PRODUCTS = {F.conv2d, F.linear, torch.matmul, Tensor.matmul, torch.bmm, torch.baddbmm}
_DRAWS = {Tensor.normal_, Tensor.uniform_, torch.rand, torch.randn}


def choose_device(
    requested: str | torch.device | None = None, dtype: torch.dtype = torch.float64
) -> torch.device:
    """The requested device, or else a CUDA GPU that works, or else the CPU.

    It must compute in `dtype`. Stage two needs float64, which Apple's GPUs lack.
    """
    if requested is not None:
        return _usable(requested, dtype)
    if torch.cuda.is_available():
        try:
            return _usable("cuda", dtype)
        except InputError as error:
            _log.warning("%s Running on the CPU.", error.__cause__)
    return torch.device("cpu")


def _usable(device: str | torch.device, dtype: torch.dtype) -> torch.device:
    """Run one kernel: a GPU that is present may be older than this build of torch supports."""
    try:
        probe = torch.ones((), dtype=dtype, device=device)
        probe.item()
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"Device {device!r} is not usable ({reason}). Try 'cpu'.") from error
    return probe.device


def fast_precision(device: torch.device) -> torch.autocast:
    """Autocast to bfloat16 where the hardware has it; emulating it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        # The first also knows when torch was limited to fewer instructions than the CPU has.
        in_use = torch.backends.cpu.get_cpu_capability() == "AVX512"
        native = device.type == "cpu" and in_use and torch.cpu._is_avx512_bf16_supported()
    # Inside a caller's autocast the cache would outlive a step, and hide the weights' updates.
    return torch.autocast(device.type, torch.bfloat16, enabled=native, cache_enabled=False)


class _DoubleProducts(TorchFunctionMode):
    """Convolutions and matrix products in float64, which no setting rounds to TF32."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func not in _PRODUCTS:
            return func(*args, **kwargs or {})
        doubles = (arg.double() if isinstance(arg, Tensor) else arg for arg in args)
        return func(*doubles, **kwargs or {}).to(args[0].dtype)


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Switch off every reduced precision, the caller's included."""
    products = _DoubleProducts() if device.type == "cuda" else nullcontext()
    with torch.autocast(device.type, enabled=False), products:
        yield


class _PrivateStream(TorchFunctionMode):
    """Random numbers from a generator of its own, for layers that cannot be handed one."""

    def __init__(self, seed: int) -> None:
        self._generator = torch.Generator().manual_seed(seed)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        # torch.nn.init's functions always name their generator.
        if (func in _DRAWS or "generator" in kwargs) and kwargs.get("generator") is None:
            kwargs = kwargs | {"generator": self._generator}
        return func(*args, **kwargs)


class _SingleByDefault(TorchFunctionMode):
    """float32 wherever a result has another type only because that is torch's default."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result, default = func(*args, **kwargs or {}), torch.get_default_dtype()
        if not isinstance(result, Tensor) or result.dtype != default or func is Tensor.double:
            return result
        given = {str(getattr(leaf, "dtype", leaf)) for leaf in tree_leaves((args, kwargs))}
        return result if given & {str(default), "float64"} else result.float()


def _keep_freed_memory() -> None:
    """Free one untouched block of nearly 32 MiB, which saves a tenth of a first call's time.

    glibc hands memory back to the system, to be faulted in again for the next tensor, at a
    threshold that follows the largest block freed so far, up to that size (see mallopt(3)).
    """
    torch.empty(31 << 20, dtype=torch.uint8, device="cpu")


@contextmanager
def isolated(seed: int | None = None) -> Iterator[None]:
    """Run as if the caller had set nothing, and leave the caller's state as it was.

    Inside, inference mode, gradients and autocast are off, and the defaults are float32 and the
    CPU. With `seed`, new networks' weights, `torch.rand` and `torch.randn` draw from a private
    stream.
    """
    _keep_freed_memory()
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.no_grad())
        for kind in ("cpu", "cuda"):
            if torch.is_autocast_enabled(kind):
                stack.enter_context(torch.autocast(kind, enabled=False))
        if torch.get_default_dtype() != torch.float32:
            stack.enter_context(_SingleByDefault())
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        if seed is not None:
            stack.enter_context(_PrivateStream(seed))
        yield
