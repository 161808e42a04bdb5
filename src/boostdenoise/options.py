"""Checking a call's options, before any work is done."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from boostdenoise.arrays.containers import float_type
from boostdenoise.errors import InputError, warn
from boostdenoise.preprocessor import Preprocessor, check_protocol
from boostdenoise.stage_two.effort import EffortName, effort_named
from boostdenoise.stage_two.fitted import FittedRefiner
from boostdenoise.stage_two.paper import PaperMethod
from boostdenoise.stage_two.planes import Settings


def settings_for(
    effort: EffortName,
    seed: int,
    method: str | PaperMethod = "adaptive",
    fine_tune: bool = True,
    preprocessor: Preprocessor | None = None,
    refiner: FittedRefiner | None = None,
) -> Settings:
    """What the options of `refine` ask of stage two."""
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**63:
        raise InputError(f"seed is a whole number from 0 to 2**63 - 1, not {seed!r}.")
    is_named = isinstance(method, str) and method in ("adaptive", "paper")
    if not is_named and not isinstance(method, PaperMethod):
        raise InputError(f"method is 'adaptive', 'paper' or a PaperMethod, not {method!r}.")
    if not isinstance(refiner, FittedRefiner | None):
        raise InputError(
            f"refiner is a result of fit, not a {type(refiner).__name__}. "
            "For a file, use FittedRefiner.load(path)."
        )
    if not isinstance(fine_tune, bool | np.bool_):
        raise InputError(f"fine_tune is True or False, not {fine_tune!r}.")
    if refiner and method != "adaptive":
        warn("The paper's method fine-tunes anew, so only the refiner's noise model is used.")
    if preprocessor is not None:
        check_protocol(preprocessor)
    work = effort_named(effort) if fine_tune else replace(effort_named(effort), tuning=0)
    paper = PaperMethod() if method == "paper" else method
    return Settings(
        work, int(seed), preprocessor, refiner, paper if isinstance(paper, PaperMethod) else None
    )


def checked_share(value: Any, name: str, meaning: str) -> float:
    """An option that runs from 0 to 1."""
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{name} runs from {meaning}, not {value!r}.")
    return float(value)


def result_type(noisy: Any, dtype: Any, out: Any) -> np.dtype:
    """The type of `out`, or else `dtype`, or else that of the `noisy` array."""
    asked = None if dtype is None else float_type(dtype)
    if out is None:
        return np.dtype(noisy.dtype if asked is None else asked)
    own = getattr(out, "dtype", None)
    if not isinstance(own, np.dtype) or not (own.kind == "f" or np.can_cast(noisy.dtype, own)):
        raise InputError(f"out must have a NumPy float type or {noisy.dtype}, not {own}.")
    if asked is not None and asked != own:
        raise InputError(f"dtype is {asked}, but out holds {own}. Leave dtype out.")
    return own
