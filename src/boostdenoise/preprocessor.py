"""What a first stage is, and how one is called without disturbing it."""

from collections.abc import Callable, Sequence
from inspect import signature
from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor, nn

from boostdenoise.errors import InputError, PreprocessorError

Sigma = float | Sequence[float] | np.ndarray | Tensor


@runtime_checkable
class Preprocessor(Protocol):
    """A first-stage denoiser. deepinv's denoisers are ones as they stand."""

    def __call__(self, noisy: Tensor, sigma: Any, /) -> Tensor:
        """Denoise ``(N, C, H, W)`` in [0, 1]; `sigma`, on that scale, is one or one per image."""


def per_image(sigma: Sigma, count: int) -> list[float]:
    """One noise level for each of `count` images."""
    try:
        levels: list[float] = (
            np.ravel(sigma.tolist() if isinstance(sigma, Tensor) else sigma).astype(float).tolist()
        )
    except (TypeError, ValueError) as error:
        raise InputError(
            f"sigma must be a number or one for each image, not a {type(sigma).__name__}."
        ) from error
    if len(levels) not in (1, count):
        raise InputError(
            f"Got {len(levels)} values of sigma for {count} images; give 1 or {count}."
        )
    return levels * (count // len(levels))


def check_protocol(preprocessor: Any) -> None:
    """Refuse, before any work is done, what cannot be called as a `Preprocessor`."""
    try:
        signature(
            preprocessor.forward if isinstance(preprocessor, nn.Module) else preprocessor
        ).bind(0, 0)
    except TypeError as error:
        raise PreprocessorError(
            f"A first stage is called as (noisy, sigma), which this {type(preprocessor).__name__} "
            "does not take. Use adapters.load(name), or adapters.wrap(your_denoiser)."
        ) from error
    except ValueError:  # Compiled callables have no signature to check.
        pass


def call_frozen(denoiser: Callable[..., Any], image: Tensor, *arguments: Any) -> Tensor:
    """Call a denoiser for inference on a copy of `image`, leaving a module's modes alone."""
    modules, given = [], image
    if isinstance(denoiser, nn.Module):
        modules = [(module, module.training) for module in denoiser.modules()]
        given = image.to(next((p for p in denoiser.parameters() if p.is_floating_point()), image))
        denoiser.eval()
    try:
        with torch.no_grad():
            result = denoiser(given.clone(), *arguments)
    finally:
        for module, was_training in modules:
            module.training = was_training
    if not isinstance(result, Tensor):
        raise PreprocessorError(
            f"The first stage returned a {type(result).__name__}, not a tensor. "
            "For a NumPy function use adapters.wrap(function, numpy=True)."
        )
    return result.detach().to(image)


def check_output(result: Tensor, shape: Sequence[int]) -> Tensor:
    """Return a first stage's result if it is usable."""
    if result.shape != tuple(shape):
        raise PreprocessorError(
            f"The first stage returned shape {tuple(result.shape)} for {tuple(shape)}. "
            "Tell adapters.wrap its channels and the size multiple that it needs."
        )
    if not result.isfinite().all():
        raise PreprocessorError(
            "The first stage returned NaN or infinity. Check its weights, run it in float32, "
            "and tell adapters.wrap the value range that it expects."
        )
    return result
