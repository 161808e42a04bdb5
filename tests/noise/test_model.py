from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from boostdenoise import NoiseModel
from boostdenoise.arrays.filters import orient
from boostdenoise.errors import InputError
from boostdenoise.noise.synthesis import add_noise

positive = st.floats(0.05, 2)
spectra = st.none() | st.tuples(*[st.tuples(*[st.floats(0.5, 2)] * 6)] * 3)
curves = st.builds(
    NoiseModel, st.just((0, 1, 3)), st.tuples(st.tuples(positive, positive, positive))
)
models = st.builds(
    replace,
    curves | st.builds(NoiseModel.poisson_gaussian, positive, positive, positive),
    spectrum=spectra,
)


@given(models, st.floats(0, 5))
def test_synthesis_has_the_stated_variance_and_no_bias(model, brightness):
    clean = torch.full((3, 128, 128), brightness)
    noise = add_noise(clean, model, torch.Generator().manual_seed(0)) - clean
    assert noise.std() == pytest.approx(model.deviation(clean), rel=0.06)
    assert noise.mean().abs() < 0.05 * noise.std()


@given(models, positive, st.floats(-5, 5))
def test_rescaling_follows_the_image(model, scale, shift):
    values = torch.linspace(-1, 5, 20, dtype=torch.float64)[None, None]
    moved = model.rescaled(scale, shift).variance_at(values * scale + shift)
    assert torch.allclose(moved, model.variance_at(values) * scale**2)


@given(models)
def test_models_survive_saving_and_print(tmp_path_factory, model):
    path = tmp_path_factory.mktemp("noise") / "model.json"
    model.save(path)
    assert NoiseModel.load(path) == model
    assert f"{model.effective_sigma():.3g}" in str(model)


def test_format_one_still_opens():
    text = """{"format": 1, "brightness": [100], "variance": [[9]], "spectrum": null,
               "gain": 2, "clip": [null, 4095]}"""
    assert NoiseModel.from_json(text) == NoiseModel.poisson_gaussian(
        2, 100, 3, (-float("inf"), 4095)
    )


@pytest.mark.parametrize(
    "fields", [((1, 0), ((1, 1),)), ((0,), ((-1,),)), ((0,), ((1, 2),)), ((0,), ((1,),), ((1, 2),))]
)
def test_impossible_models_are_refused(fields):
    with pytest.raises(InputError):
        NoiseModel(*fields)


def test_a_turned_image_gets_its_turned_levels():
    model, image = NoiseModel.from_deviations(torch.arange(1.0, 7).view(2, 3)), torch.zeros(4, 6)
    assert len(model.symmetries()) == 3
    for view, turned in model.symmetries().items():
        expected = orient(model.levels_over(image), view)
        assert torch.allclose(turned.levels_over(orient(image, view)), expected)
