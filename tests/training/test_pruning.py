import copy

import numpy as np
import torch

import boostdenoise as bd
from boostdenoise.networks.extension import Extension
from boostdenoise.networks.saving import bundled, load_folder
from boostdenoise.stage_two.estimate import extended
from boostdenoise.training.first_stage import draw_batch
from boostdenoise.training.pruning import prune
from boostdenoise.training.samples import SyntheticExamples
from support import SIGMA, as_batch, photograph, psnr, with_noise

CPU = torch.device("cpu")


def test_idle_channels_go_and_the_result_stays(tmp_path):
    network, extension = bundled(bd.UTransformer, CPU), copy.deepcopy(bundled(Extension, CPU))
    busy = extension.encoder[0]
    busy.first.weight[::2] = 0
    noisy, noise = as_batch(with_noise(photograph(64))), bd.NoiseModel.white(SIGMA)
    before = extended(network, extension, noisy, noise)[0]

    examples = SyntheticExamples([torch.tensor(photograph(128, colour=True)).permute(2, 0, 1)])
    prune(extension, network, [draw_batch(examples, 8, 32, np.random.default_rng(0))])
    extension.save_pretrained(tmp_path)
    loaded = load_folder(Extension, tmp_path, CPU)
    assert loaded.encoder[0].hidden == busy.hidden in (16, 32)
    assert psnr(before.numpy(), extended(network, loaded, noisy, noise)[0]) > 50
