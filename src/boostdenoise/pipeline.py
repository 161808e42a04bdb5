"""`refine` and `boost`."""

import time
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor

from boostdenoise.arrays.batch import Batch, ChannelAxis
from boostdenoise.arrays.scale import DataRange
from boostdenoise.devices import choose_device, isolated
from boostdenoise.errors import InputError
from boostdenoise.frames import Frame, Frames, NoiseArgument
from boostdenoise.preprocessor import Preprocessor, check_protocol
from boostdenoise.progress import Advance, part, progress_bar
from boostdenoise.report import FrameReport, Report
from boostdenoise.stage_two.adaptive import EFFORTS, Effort, EffortName, Outcome, refine_adaptively
from boostdenoise.stage_two.evidence import Networks
from boostdenoise.stage_two.fitted import FittedRefiner
from boostdenoise.stage_two.paper import PaperMethod


def refine(
    noisy: Any,
    preprocessed: Any,
    sigma: NoiseArgument = None,
    *,
    method: Literal["adaptive", "paper"] | PaperMethod = "adaptive",
    effort: EffortName = "balanced",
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
        stage = _SecondStage.of(method, effort, refiner, seed, where)
        shared = refiner.noise if refiner and sigma is None else sigma
        frames = Frames(batch, preprocessed, shared, data_range, where)
        result = batch.blank(dtype)
        first_result = batch.blank(dtype) if full_output else None
        indices, reports = list(batch.frames()), []
        for index in indices:
            frame, step = frames.noisy(index), part(advance, 1 / len(indices))
            if preprocessed is None:
                first = frame.preprocess(
                    stage.networks.opinion if preprocessor is None else preprocessor,
                    part(step, 0.15),
                )
            else:
                first = frames.preprocessed(index, frame.scale)
            outcome = stage.run(
                frame, first, preprocessor, part(step, 0.85 if preprocessed is None else 1)
            )
            if first_result is not None:
                frame.scale.add_change(first_result[index], first - frame.noisy)
            # In place, since a call's memory would otherwise peak here.
            first.lerp_(outcome.image, strength).sub_(frame.noisy)
            frame.scale.add_change(result[index], first)
            noise = frame.noise.rescaled(frame.scale.span, frame.scale.low)
            reports.append(FrameReport(noise, outcome.accepted, outcome.steps))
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


def effort_named(name: EffortName) -> Effort:
    """The settings behind an `effort` argument."""
    if name not in EFFORTS:
        raise InputError(f"effort is one of {', '.join(map(repr, EFFORTS))}, not {name!r}.")
    return EFFORTS[name]


@dataclass(frozen=True)
class _SecondStage:
    """The method that a call's options choose, ready to run on frames."""

    paper: PaperMethod | None
    effort: Effort
    fitted: FittedRefiner | None
    networks: Networks
    seed: int

    @classmethod
    def of(
        cls,
        method: str | PaperMethod,
        effort: EffortName,
        fitted: FittedRefiner | None,
        seed: int,
        device: torch.device,
    ) -> "_SecondStage":
        paper = (
            method
            if isinstance(method, PaperMethod)
            else PaperMethod()
            if method == "paper"
            else None
        )
        if paper is None and method != "adaptive":
            raise InputError(f"method is 'adaptive', 'paper' or a PaperMethod, not {method!r}.")
        fitted = fitted and fitted.on(device)
        return cls(
            paper,
            effort_named(effort),
            fitted,
            fitted.start if fitted else Networks.bundled(device),
            seed,
        )

    def run(
        self, frame: Frame, first: Tensor, preprocessor: Preprocessor | None, advance: Advance
    ) -> Outcome:
        if self.paper:
            with isolated(self.seed):
                fitted = self.paper.run(frame.noisy, first, frame.sigma, advance)
            return Outcome(fitted, 1.0, self.paper.steps)
        if preprocessor is not None and self.effort.first_stage_views > 1:
            first = frame.preprocess(
                preprocessor, part(advance, 0.3), self.effort.first_stage_views
            )
            advance = part(advance, 0.7)
        tuned = self.fitted.tuned if self.fitted else None
        calm_first = frame.at_spikes(frame.calm, first)
        outcome = refine_adaptively(
            frame.calm,
            calm_first,
            frame.noise,
            self.networks,
            self.effort,
            self.seed,
            advance,
            tuned,
        )
        return outcome._replace(image=frame.at_spikes(first, outcome.image))
