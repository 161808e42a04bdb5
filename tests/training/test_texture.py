from PIL import Image
from safetensors.torch import load_file
from skimage import data

from boostdenoise.noise.texture import WEIGHTS
from boostdenoise.training.texture import train_judge


def test_training_writes_weights_that_can_replace_the_bundled_ones(tmp_path):
    (images := tmp_path / "images").mkdir()
    for load in (data.coffee, data.chelsea):
        Image.fromarray(load()).save(images / f"{load.__name__}.png")
    train_judge([images], tmp_path / "run", examples=60, steps=3)
    trained, bundled = load_file(tmp_path / "run" / WEIGHTS.name), load_file(WEIGHTS)
    assert {name: value.shape for name, value in trained.items()} == {
        name: value.shape for name, value in bundled.items()
    }
    assert all(value.isfinite().all() for value in trained.values())
