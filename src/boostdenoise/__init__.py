"""Make any image denoiser better on the image in front of it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from boostdenoise import adapters
    from boostdenoise.errors import BoostDenoiseError, BoostDenoiseWarning
    from boostdenoise.files.many import denoise_files
    from boostdenoise.networks.utransformer import UTransformer
    from boostdenoise.noise.model import NoiseModel
    from boostdenoise.pipeline import boost, estimate_noise, fit, refine
    from boostdenoise.preprocessor import Preprocessor
    from boostdenoise.previews import preview
    from boostdenoise.report import Report
    from boostdenoise.stage_two.fitted import FittedRefiner
    from boostdenoise.stage_two.paper import PaperMethod

    __version__: str

# Names load on first use, so that importing the package, and --help, do not wait for torch.
_HOMES = {
    "BoostDenoiseError": "errors",
    "BoostDenoiseWarning": "errors",
    "FittedRefiner": "stage_two.fitted",
    "NoiseModel": "noise.model",
    "PaperMethod": "stage_two.paper",
    "Preprocessor": "preprocessor",
    "Report": "report",
    "UTransformer": "networks.utransformer",
    "boost": "pipeline",
    "denoise_files": "files.many",
    "estimate_noise": "pipeline",
    "fit": "pipeline",
    "preview": "previews",
    "refine": "pipeline",
}

__all__ = [
    "BoostDenoiseError",
    "BoostDenoiseWarning",
    "FittedRefiner",
    "NoiseModel",
    "PaperMethod",
    "Preprocessor",
    "Report",
    "UTransformer",
    "adapters",
    "boost",
    "denoise_files",
    "estimate_noise",
    "fit",
    "preview",
    "refine",
]


def __getattr__(name: str) -> Any:
    if name == "adapters":
        return import_module(f"{__name__}.adapters")
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
