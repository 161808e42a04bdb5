"""Small random networks, saved in each project's official layout."""

import itertools

import pytest
import torch
from spandrel.architectures import DRUNet, NAFNet, SwinIR


def kair_stack(*widths):
    state = {}
    for index, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
        layer = torch.nn.Conv2d(inputs, outputs, 3)
        state |= {f"model.{2 * index}.{name}": value for name, value in layer.state_dict().items()}
    return state


def restormer():
    models = pytest.importorskip("deepinv.models")
    return models.Restormer(1, 1, LayerNorm_type="BiasFree", pretrained=None)


STATES = {
    "dncnn": lambda: kair_stack(1, 8, 8, 1),
    "ffdnet": lambda: kair_stack(13, 8, 12),
    "ircnn": lambda: {str(level): kair_stack(1, *[4] * 6, 1) for level in range(25)},
    "drunet": lambda: DRUNet.DRUNet(in_nc=2, out_nc=1, nc=[4, 8, 8, 8], nb=2).state_dict(),
    "swinir": lambda: {
        "params": SwinIR.SwinIR(
            img_size=128,
            in_chans=1,
            embed_dim=12,
            depths=[2],
            num_heads=[6],
            window_size=8,
            mlp_ratio=2,
        ).state_dict()
    },
    "restormer": lambda: {"params": restormer().state_dict()},
    "checkpoint": lambda: {
        f"module.{key}": value
        for key, value in NAFNet.NAFNet(width=8, enc_blk_nums=[1], dec_blk_nums=[1])
        .state_dict()
        .items()
    },
}


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weights")

    def path_of(name):
        if name not in STATES:
            return None
        if not (path := folder / f"{name}.pth").exists():
            torch.manual_seed(0)
            torch.save(STATES[name](), path)
        return path

    return path_of
