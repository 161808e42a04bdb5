"""`refine` and `boost`."""

import time
from dataclasses import replace
from typing import Any, Literal

import torch

from boostdenoise.arrays.batch import Batch, ChannelAxis
from boostdenoise.arrays.scale import DataRange
from boostdenoise.devices import choose_device, isolated
from boostdenoise.errors import InputError
from boostdenoise.frames import Frames, NoiseArgument
from boostdenoise.preprocessor import Preprocessor, check_protocol
from boostdenoise.progress import part, progress_bar
from boostdenoise.report import Report
from boostdenoise.stage_two.effort import EffortName, effort_named
from boostdenoise.stage_two.fitted import FittedRefiner
from boostdenoise.stage_two.method import Settings, improve
from boostdenoise.stage_two.paper import PaperMethod


def refine(
    noisy: Any,
    preprocessed: Any,
    sigma: NoiseArgument = None,
    *,
    method: Literal["adaptive", "paper"] | PaperMethod = "adaptive",
    effort: EffortName = "balanced",
    fine_tune: bool = True,
    strength: float = 1.0,
    preprocessor: Preprocessor | None = None,
    refiner: FittedRefiner | None = None,
    data_range: DataRange = None,
    channel_axis: ChannelAxis = "auto",
    dtype: Any = None,
    seed: int = 0,
    device: str | torch.device | None = None,
    progress: bool | None = None,
    full_output: bool = False,
) -> Any:
    """Improve a denoiser's result by fine-tuning on the image itself, with no clean reference.

    Parameters
    ----------
    noisy
        A NumPy array (``HW``, ``HWC``), a tensor (``HW``, ``CHW``, ``NCHW``) or a PIL image. Three
        channels are RGB. Other channels, and the planes of a stack, are denoised one by one.
    preprocessed
        The first stage's result, on `noisy`'s scale; for integers, floats in [0, 1] work too.
        None runs `preprocessor` first, as `boost` does.
    sigma
        The noise, in `noisy`'s units: 25 for ``uint8``, 25/255 for floats in [0, 1]. A number, or
        one per image, means white noise and is checked against the image. A `NoiseModel` is taken
        as it is. None estimates it.
    method
        ``"adaptive"``, or the published method [1]_ as ``"paper"`` or a `PaperMethod`.
    effort
        ``"fast"`` skips the patch search and the fine-tuning. ``"best"`` fine-tunes for longer.
    fine_tune
        False switches fine-tuning off and changes nothing else, which shows what it adds.
    strength
        Blends from the first stage (0) to the full result (1).
    preprocessor
        The first stage itself. ``effort="best"`` averages it over flips and rotations.
    refiner
        A result of `fit`, which stands in for fine-tuning and, without `sigma`, for the estimate.
    data_range
        The value of white, or ``(black, white)``: what a first stage sees as 1, or as 0 and 1. By
        default 255 for ``uint8``, 1 for floats near [0, 1], and otherwise a robust range.
    channel_axis
        The axis of channels, or None for a stack of grey planes. By default it is a tensor's third
        from last, and an array's last if that is short.
    dtype
        A float type for the result, where rounding would destroy low counts.
    seed
        The same seed gives the same result on one machine.
    device
        By default CUDA or MPS when present.
    progress
        Whether to show a bar; by default only in a terminal or a notebook.
    full_output
        Whether to return a `Report` as well.

    Returns
    -------
    refined
        With the type, shape, dtype, scale and device of `noisy`. Floats are not clipped.
    report
        Only with `full_output`.

    References
    ----------
    .. [1] "Boosting Noise Reduction Effect via Unsupervised Fine-Tuning Strategy",
           Applied Sciences, 2024.

    Examples
    --------
    >>> import numpy as np, boostdenoise as bd
    >>> from skimage import data, restoration
    >>> clean = data.camera()[100:228, 200:328] / 255
    >>> noisy = clean + np.random.default_rng(0).normal(0, 0.1, clean.shape)
    >>> first = restoration.denoise_tv_chambolle(noisy, weight=0.08)
    >>> better = bd.refine(noisy, first, 0.1)
    >>> bool(np.std(better - clean) < np.std(first - clean))
    True
    """
    started = time.perf_counter()
    if not 0 <= strength <= 1:
        raise InputError(
            f"strength runs from 0 (the first stage) to 1 (the full result), not {strength}."
        )
    if preprocessor is not None:
        check_protocol(preprocessor)
    with isolated(), progress_bar(progress) as advance:
        where, batch = choose_device(device), Batch.of(noisy, channel_axis)
        if not isinstance(method, PaperMethod) and method not in ("adaptive", "paper"):
            raise InputError(f"method is 'adaptive', 'paper' or a PaperMethod, not {method!r}.")
        paper = PaperMethod() if method == "paper" else None if method == "adaptive" else method
        work = effort_named(effort) if fine_tune else replace(effort_named(effort), tuning=0)
        settings = Settings(work, seed, preprocessor, refiner and refiner.on(where), paper)
        shared = refiner.noise if refiner and sigma is None else sigma
        frames = Frames(batch, preprocessed, shared, data_range, where)
        result = batch.blank(dtype)
        first_result = batch.blank(dtype) if full_output else None
        indices, reports = list(batch.frames()), []
        for index in indices:
            plane, scale = frames.plane(index)
            outcome = improve([plane], settings, part(advance, 1 / len(indices)))
            ((image, first, report),) = outcome.planes
            if first_result is not None:
                scale.add_change(first_result[index], first - plane.noisy)
            scale.add_change(result[index], first.lerp(image, strength).sub_(plane.noisy))
            reports.append(replace(report, noise=report.noise.rescaled(scale.span, scale.low)))
        refined = batch.restore(result, dtype)
        if first_result is None:
            return refined
        return refined, Report(
            tuple(reports), time.perf_counter() - started, batch.restore(first_result, dtype)
        )


def boost(
    noisy: Any,
    preprocessor: Preprocessor | None = None,
    sigma: NoiseArgument = None,
    **options: Any,
) -> Any:
    """Denoise an image with both stages.

    Parameters
    ----------
    noisy, sigma, **options
        As for `refine`, whose result this returns.
    preprocessor
        The first stage: from `adapters.load` or `adapters.wrap`, or any `Preprocessor`. By default
        the bundled U-Transformer.

    Examples
    --------
    >>> import boostdenoise as bd
    >>> from skimage import data
    >>> bd.boost(data.hubble_deep_field()[:96, :128]).shape
    (96, 128, 3)
    """
    return refine(noisy, None, sigma, preprocessor=preprocessor, **options)
