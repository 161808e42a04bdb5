from . import adapters as adapters
from .errors import BoostDenoiseError as BoostDenoiseError
from .errors import BoostDenoiseWarning as BoostDenoiseWarning
from .files.many import denoise_files as denoise_files
from .networks.utransformer import UTransformer as UTransformer
from .noise.model import NoiseModel as NoiseModel
from .pipeline import boost as boost
from .pipeline import estimate_noise as estimate_noise
from .pipeline import fit as fit
from .pipeline import refine as refine
from .preprocessor import Preprocessor as Preprocessor
from .previews import preview as preview
from .report import Report as Report
from .stage_two.fitted import FittedRefiner as FittedRefiner
from .stage_two.paper import PaperMethod as PaperMethod

__version__: str
