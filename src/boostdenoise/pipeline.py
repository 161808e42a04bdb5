"""`refine`, `boost`, `fit` and `estimate_noise`."""

import time
from dataclasses import replace
from typing import Any, Literal

import torch

from boostdenoise.arrays.axes import Axis
from boostdenoise.arrays.containers import is_instance, rewrap
from boostdenoise.arrays.scale import DataRange, Scale
from boostdenoise.devices import choose_device, isolated
from boostdenoise.errors import warn
from boostdenoise.frames.calibration import frames_of_one_kind, sample, shared_noise
from boostdenoise.frames.frame import Frames
from boostdenoise.frames.inputs import Inputs
from boostdenoise.frames.job import Job
from boostdenoise.frames.sigma import NoiseArgument
from boostdenoise.noise.model import NoiseModel
from boostdenoise.options import checked_share, result_type, settings_for
from boostdenoise.preprocessor import Preprocessor
from boostdenoise.progress import Progress, progress_bar
from boostdenoise.report import Report
from boostdenoise.stage_two.effort import EffortName
from boostdenoise.stage_two.fitted import FittedRefiner
from boostdenoise.stage_two.method import improve
from boostdenoise.stage_two.paper import PaperMethod


def refine(
    noisy: Any,
    preprocessed: Any,
    sigma: NoiseArgument = None,
    *,
    mask: Any = None,
    method: Literal["adaptive", "paper"] | PaperMethod = "adaptive",
    effort: EffortName = "balanced",
    fine_tune: bool = True,
    strength: float = 1.0,
    grain: float = 0.0,
    preprocessor: Preprocessor | None = None,
    refiner: FittedRefiner | None = None,
    data_range: DataRange = None,
    channel_axis: Axis = "auto",
    sequence_axis: Axis = "auto",
    dtype: Any = None,
    out: Any = None,
    seed: int = 0,
    device: str | torch.device | None = None,
    progress: Progress = None,
    full_output: bool = False,
) -> Any:
    """Improve a denoiser's result by fine-tuning on the image itself, with no clean reference.

    Parameters
    ----------
    noisy
        A NumPy array (``HW``, ``HWC``), a tensor (``HW``, ``CHW``, ``NCHW``), a PIL image or an
        xarray, or a stack of such images. A memory map or a Zarr array is read piece by piece, and
        a Dask array stays lazy. RGB is denoised together, other channels one by one, and alpha
        not at all.
    preprocessed
        The first stage's result, on `noisy`'s scale; for integers, floats in [0, 1] work too.
        None runs `preprocessor` first, as `boost` does.
    sigma
        The noise, in `noisy`'s units: 25 for ``uint8``, 25/255 for floats in [0, 1]. A number means
        white noise and is checked against the image. A `NoiseModel` is taken as it is. A list has
        one of either for each image or channel, and an array a deviation for each pixel. None
        estimates the noise.
    mask
        True at pixels to ignore and return untouched, with the shape of `noisy` or of one plane.
        NaN, infinity and a masked array's mask mean the same.
    method
        ``"adaptive"``, or the published method [1]_ as ``"paper"`` or a `PaperMethod`.
    effort
        ``"fast"`` skips the patch search and the fine-tuning. ``"best"`` fine-tunes for longer.
    fine_tune
        False switches fine-tuning off and changes nothing else, which shows what it adds.
    strength
        Blends from the first stage (0) to the full result (1).
    grain
        The share of the removed luminance noise to put back, from 0 to 1. Colour noise stays out.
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
    sequence_axis
        The axis of neighbouring planes, which help to denoise each other, or None. By default it
        is an xarray's time or depth, an array's last stack axis, and never a tensor's batch axis.
    dtype
        A float type for the result. Integers keep their flux, but cannot show a fifth of a photon.
    out
        An array of `noisy`'s shape, such as a memory map, to write each image into and return.
    seed
        The same seed gives the same result on one machine.
    device
        By default CUDA when it works, or else the CPU.
    progress
        Whether to show a bar; by default only in a terminal or a notebook. A function is called
        with the share done instead, and can cancel the call by raising an exception.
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
    settings = settings_for(effort, seed, method, fine_tune, preprocessor, refiner)
    sigma = refiner.noise if refiner and sigma is None else sigma
    inputs = Inputs.of(noisy, preprocessed, sigma, mask, channel_axis, sequence_axis)
    job = Job(
        settings,
        device,
        Scale.given(data_range),
        checked_share(strength, "strength", "0 (the first stage) to 1 (the full result)"),
        checked_share(grain, "grain", "0 (none) to 1 (all of it)"),
        result_type(inputs.noisy.array, dtype, out),
        keeps_firsts=full_output,
    )
    if is_instance(inputs.noisy.array, "dask.array", "Array") and out is None and not full_output:
        from boostdenoise.frames.lazy import denoise_lazily  # Dask is optional.

        if progress:
            warn("A lazy result reports no progress. Watch Dask's own, or pass out to compute now.")
        return rewrap(denoise_lazily(inputs, job), noisy, dtype)

    result = inputs.noisy.blank(job.dtype) if out is None else inputs.noisy.target(out)
    firsts, reports = inputs.noisy.blank(job.dtype) if full_output else None, {}
    with progress_bar(progress) as advance:
        for position, denoised in job.run(inputs, advance):
            result[position] = denoised.image
            if firsts is not None and denoised.first is not None:
                firsts[position], reports[position] = denoised.first, denoised.reports
    refined = rewrap(result.array, noisy, dtype) if out is None else out
    if firsts is None:
        return refined
    frames = tuple(report for position in sorted(reports) for report in reports[position])
    return refined, Report(
        frames, time.perf_counter() - started, rewrap(firsts.array, noisy, dtype)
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


def estimate_noise(noisy: Any, *, mask: Any = None, channel_axis: Axis = "auto") -> NoiseModel:
    """Estimate the noise of an image, or the one model that a batch or stack shares.

    Parameters
    ----------
    noisy, mask, channel_axis
        As for `refine`, but grey or RGB only.

    Returns
    -------
    NoiseModel
        In the image's own units. It can be printed, saved, and passed as `sigma`.

    Examples
    --------
    >>> import numpy as np, boostdenoise as bd
    >>> from skimage import data
    >>> noisy = data.camera() + np.random.default_rng(0).normal(0, 20, (512, 512))
    >>> round(bd.estimate_noise(noisy).effective_sigma())
    20
    """
    with isolated():
        return shared_noise(sample(Inputs.of(noisy, None, None, mask, channel_axis, None)))


def fit(
    noisy: Any,
    preprocessed: Any = None,
    sigma: float | NoiseModel | None = None,
    *,
    mask: Any = None,
    effort: EffortName = "balanced",
    channel_axis: Axis = "auto",
    seed: int = 0,
    device: str | torch.device | None = None,
    progress: Progress = None,
) -> FittedRefiner:
    """Estimate the noise and fine-tune once, for a stack or later images of one instrument.

    The guard still weighs the fine-tuning anew on each image that it is applied to.

    Parameters
    ----------
    noisy, preprocessed, sigma, mask, effort, channel_axis, seed, device, progress
        As for `refine`, but grey or RGB only. Without `preprocessed` the bundled network is used.

    Examples
    --------
    >>> import numpy as np, boostdenoise as bd
    >>> from skimage import data
    >>> stack = np.random.default_rng(0).poisson(data.brick()[:64, :96] / 4, (3, 64, 96))
    >>> bd.boost(stack, refiner=bd.fit(stack), dtype="float32").shape
    (3, 64, 96)
    """
    settings = replace(settings_for(effort, seed), is_series=False)
    with isolated(), progress_bar(progress, "fitting") as advance:
        shots = sample(Inputs.of(noisy, preprocessed, sigma, mask, channel_axis, None))
        if sigma is None:
            noise = shared_noise([shot._replace(preprocessed=None) for shot in shots])
            shots = [shot._replace(sigma=noise) for shot in shots]
        frames = Frames(frames_of_one_kind(shots))
        outcome = improve(frames.planes(choose_device(device)), settings, advance)
        return frames.in_own_units(outcome.fitted)
