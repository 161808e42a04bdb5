import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from boostdenoise.training.camera import shoot
from boostdenoise.training.feeding import repeated
from boostdenoise.training.samples import SyntheticExamples
from support import photograph

SCENE = torch.tensor(photograph(colour=True)).permute(2, 0, 1)


@given(st.integers(0, 999), st.sampled_from([1, 3]))
def test_examples_are_finite_and_as_many_as_asked(seed, channels):
    examples = SyntheticExamples([SCENE[:channels]])(3, 24, np.random.default_rng(seed))
    assert len(examples) == 3
    for clean, noisy, noise in examples:
        assert clean.shape == noisy.shape == (len(clean), 24, 24)
        assert noisy.isfinite().all()
        assert noise.deviation(noisy) > 0


@given(st.integers(0, 999))
def test_a_cameras_two_shots_differ_by_noise_alone(seed):
    clean, noisy = shoot(0.3 + 0.5 * SCENE, np.random.default_rng(seed))
    assert (noisy - clean).mean().abs() < 0.5 * (noisy - clean).std()


@given(st.integers(1, 9), st.integers(1, 12))
def test_each_example_is_repeated_as_often_as_asked(repeats, size):
    labels = torch.arange(3 * repeats * size).view(-1, size)
    draws = ((label, label.view(-1, 1, 1, 1).expand(-1, 1, 2, 2)) for label in labels)
    batches = list(repeated(draws, repeats, torch.device("cpu")))
    for label, image in batches:
        assert len(label) == size
        assert torch.equal(label, image[:, 0, 0, 0])
    uses = torch.cat([label for label, _ in batches]).bincount()
    assert (uses[labels[repeats]] == repeats).all()
