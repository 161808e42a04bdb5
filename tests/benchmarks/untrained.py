"""Grey networks of the published sizes with random weights, which cost what trained ones do."""

import itertools
import tempfile
from functools import cache
from pathlib import Path

import torch

import boostdenoise as bd


def ircnn():
    state = {}
    for index, widths in enumerate(itertools.pairwise([1, *[64] * 6, 1])):
        layer = torch.nn.Conv2d(*widths, 3)
        state |= {f"model.{2 * index}.{name}": value for name, value in layer.state_dict().items()}
    return {str(level): state for level in range(25)}


def drunet():
    from spandrel.architectures.DRUNet import DRUNet

    return DRUNet(in_nc=2, out_nc=1, nc=[64, 128, 256, 512], nb=4).state_dict()


def swinir():
    from spandrel.architectures.SwinIR import SwinIR

    size = {"embed_dim": 180, "depths": [6] * 6, "num_heads": [6] * 6, "mlp_ratio": 2}
    return {"params": SwinIR(img_size=128, in_chans=1, window_size=8, **size).state_dict()}


def restormer():
    from deepinv.models import Restormer

    return {"params": Restormer(1, 1, LayerNorm_type="BiasFree", pretrained=None).state_dict()}


STATES = {build.__name__: build for build in (ircnn, drunet, swinir, restormer)}


@cache
def untrained(name):
    with tempfile.TemporaryDirectory() as folder:
        torch.save(STATES[name](), path := Path(folder, "weights.pth"))
        return bd.adapters.load(name, path)
