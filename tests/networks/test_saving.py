import pytest
import torch
from safetensors.torch import save_file

import boostdenoise as bd
from boostdenoise.networks import saving


def small(width=8):
    return bd.UTransformer((width, 8), (1, 1, 1), (0, 0, 0), (1, 1))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_save_replaces_an_earlier_one_and_keeps_the_users_readme(tmp_path):
    small().save_pretrained(tmp_path)
    (tmp_path / "README.md").write_text("mine")
    (network := small(16)).save_pretrained(tmp_path)
    assert torch.equal(bd.UTransformer.from_pretrained(tmp_path).head.weight, network.head.weight)
    assert sorted(contents(tmp_path)) == ["README.md", "config.json", "model.safetensors"]
    assert (tmp_path / "README.md").read_text() == "mine"


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_save_that_fails_leaves_the_earlier_one(tmp_path, monkeypatch, failure):
    def write_half(state, path):
        path.write_bytes(b"half")
        raise failure

    small().save_pretrained(tmp_path)
    before = contents(tmp_path)
    monkeypatch.setattr(saving, "save_file", write_half)
    with pytest.raises((KeyboardInterrupt, bd.BoostDenoiseError)):
        small(16).save_pretrained(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("config", [b'{"window": 3}', b"{}", b"[1]", b"// comment", b"\xff", None])
def test_another_programs_files_are_refused(tmp_path, config):
    if config:
        (tmp_path / "config.json").write_bytes(config)
    else:
        save_file({"theirs": torch.ones(1)}, tmp_path / "model.safetensors")
    before = contents(tmp_path)
    with pytest.raises(bd.BoostDenoiseError, match="another output folder"):
        small().save_pretrained(tmp_path)
    assert contents(tmp_path) == before


def test_a_save_can_go_on_to_the_hub(tmp_path, monkeypatch):
    monkeypatch.setattr(bd.UTransformer, "push_to_hub", lambda self, **options: options)
    pushed = small().save_pretrained(tmp_path / "mine", push_to_hub=True, private=True)
    assert pushed == {"repo_id": "mine", "private": True}
