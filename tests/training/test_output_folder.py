"""What `train` does to its output folder, with a network small enough to take no time."""

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import boostdenoise as bd
from boostdenoise.cli import main
from boostdenoise.networks import saving
from boostdenoise.training import loop
from support import as_bytes, photograph


@pytest.fixture
def train(tmp_path):
    (tmp_path / "images").mkdir()
    Image.fromarray(as_bytes(photograph(colour=True))).save(tmp_path / "images/a.png")
    bd.UTransformer((8, 8), (1, 1, 1), (0, 0, 0), (1, 1)).save_pretrained(tmp_path / "start")
    command = ["train", str(tmp_path / "images"), "--weights", str(tmp_path / "start")]
    command += ["--crop=16", "--batch=1", "--steps=3", "--checkpoint-every=1", "--device=cpu"]
    return lambda output: main([*command, "-o", str(output)])


@pytest.mark.parametrize("saves", [0, 1, 2])
def test_a_run_interrupted_while_it_saves_resumes(train, tmp_path, monkeypatch, saves):
    writers = iter([saving.save_file] * saves)

    def interrupt(*arguments):
        raise KeyboardInterrupt

    train(tmp_path / "whole")
    with monkeypatch.context() as patch:
        patch.setattr(saving, "save_file", lambda *given: next(writers, interrupt)(*given))
        assert train(tmp_path / "resumed") == 130
    assert train(tmp_path / "resumed") == 0
    whole, resumed = (
        load_file(tmp_path / run / saving.WEIGHTS_FILE) for run in ("whole", "resumed")
    )
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)


def test_a_run_that_lost_its_configuration_resumes(train, tmp_path):
    train(tmp_path / "run")
    (tmp_path / "run/config.json").unlink()
    assert train(tmp_path / "run") == 0
    assert bd.UTransformer.from_pretrained(tmp_path / "run").feature_width == 8


@pytest.mark.parametrize(
    ("output", "message"), [("", "another output folder"), ("config.json/run", "Cannot write")]
)
def test_a_bad_folder_is_refused_before_any_step(
    train, tmp_path, monkeypatch, capsys, output, message
):
    (tmp_path / "config.json").write_text('{"theme": "dark"}')
    monkeypatch.setattr(loop, "Descent", pytest.fail)
    assert train(tmp_path / output) == 1
    assert message in capsys.readouterr().err
    assert (tmp_path / "config.json").read_text() == '{"theme": "dark"}'


def test_a_full_disk_is_named(train, tmp_path, monkeypatch, capsys):
    def fail(state, path):
        raise RuntimeError("file write failed")

    monkeypatch.setattr(torch, "save", fail)
    assert train(tmp_path / "run") == 1
    assert "Make room" in capsys.readouterr().err


@pytest.mark.parametrize("rate", ["0", "-1"])
def test_a_rate_that_would_learn_nothing_is_refused(tmp_path, capsys, rate):
    assert main(["train", str(tmp_path), "-o", str(tmp_path), f"--learning-rate={rate}"]) == 1
    assert "must be positive" in capsys.readouterr().err
