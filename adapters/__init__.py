"""Other people's denoisers, and ours, behind the one `Preprocessor` protocol."""

from boostdenoise.adapters.registry import REGISTRY, load
from boostdenoise.adapters.wrapping import wrap

__all__ = ["REGISTRY", "load", "wrap"]
