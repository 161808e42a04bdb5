"""Make any image denoiser better on the image in front of it."""

from importlib.metadata import version

import lazy_loader

__version__ = version(__name__)

# The stub beside this file lists the names. They load on first use, so that importing the package,
# and --help, do not wait for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
