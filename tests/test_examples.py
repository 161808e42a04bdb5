"""The README, the docstrings and the notebooks, run as a reader would run them."""

import doctest
import re
import runpy
import shlex
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import boostdenoise as bd
from boostdenoise.cli import main
from support import as_bytes, photograph, with_noise

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_quick_start_writes_its_picture(monkeypatch):
    monkeypatch.setattr("sys.argv", ["quick_start.py"])
    runpy.run_path(str(ROOT / "examples/quick_start.py"))
    assert np.array(Image.open("before_after.png")).std() > 20


def test_the_readmes_examples_run():
    readme = (ROOT / "README.md").read_text("utf-8")
    noisy = as_bytes(with_noise(photograph(64, colour=True)))
    Image.fromarray(noisy).save("photo.jpg")
    exec("\n".join(re.findall(r"```python\n(.*?)```", readme, re.DOTALL)), names := {})
    assert names["better"].shape == names["noisy"].shape
    commands = re.findall(r"^boostdenoise (.*)", readme, re.MULTILINE)
    assert {main(shlex.split(command, comments=True)) for command in commands} == {0}


@pytest.mark.parametrize(
    "function",
    [bd.refine, bd.preview, bd.adapters.load, bd.adapters.wrap],
    ids=lambda f: f.__module__,
)
def test_the_docstrings_examples_hold(function):
    failed, attempted = doctest.testmod(import_module(function.__module__))
    assert attempted
    assert not failed


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.ipynb")), ids=lambda path: path.stem)
def test_the_notebooks_run_and_show_pictures(path):
    client = pytest.importorskip("nbclient").NotebookClient
    notebook = client(import_module("nbformat").read(path, 4), timeout=600).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
