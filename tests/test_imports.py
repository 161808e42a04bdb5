"""Imports point one way, as the map in docs/contributing.md says, and heavy ones wait."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
FOLDERS = {"": ROOT / "src/boostdenoise", "adapters.": ROOT / "adapters"}
SOURCES = {
    prefix + ".".join(path.relative_to(folder).with_suffix("").parts): path
    for prefix, folder in FOLDERS.items()
    for path in folder.rglob("*.py")
}


def imported_by(path):
    """The package's modules that a file imports, at its top or later, other than for types."""
    source = re.sub(r"if TYPE_CHECKING:\n(    .*\n|\n)+", "", path.read_text("utf-8"))
    nodes = ast.walk(ast.parse(source))
    for node in (node for node in nodes if isinstance(node, ast.ImportFrom)):
        for alias in node.names if node.module.startswith("boostdenoise") else ():
            name = f"{node.module}.{alias.name}".removeprefix("boostdenoise.")
            home = name.rpartition(".")[0]
            options = name, f"{name}.__init__", home, f"{home}.__init__"
            yield next(option for option in options if option in SOURCES)


IMPORTS = {name: set(imported_by(path)) for name, path in SOURCES.items()}


def test_no_modules_import_each_other():
    assert set(TopologicalSorter(IMPORTS).static_order()) == set(SOURCES)


def test_each_part_imports_only_from_the_rows_below_it():
    page = (ROOT / "docs/contributing.md").read_text("utf-8")
    table = page.partition("## Map of the code")[2].partition("\n## ")[0]
    rows = [re.findall(r"`(\w+)(?:/|\.py)`", row) for row in re.findall(r"\n\|(.*?)\|", table)]
    depth = {part: number for number, row in enumerate(rows) for part in row}
    assert {name.split(".")[0] for name in SOURCES} - {"__init__", "__main__"} == set(depth)
    for name, imported in IMPORTS.items():
        own = name.split(".")[0]
        for other in {module.split(".")[0] for module in imported} - {own}:
            assert depth[other] > depth.get(own, -1), f"{name} imports {other}"


def test_only_what_is_used_is_imported():
    """They are slow to load, and triton crashes a viewer that draws with Mesa."""
    script = """
import sys, boostdenoise.cli
boostdenoise.cli.build_parser().format_help()
assert "torch" not in sys.modules
import numpy
rng = numpy.random.default_rng(0)
boostdenoise.boost(rng.normal(size=(3, 48, 48)))
streaks = rng.normal(size=(96, 96)).cumsum(1)
_, report = boostdenoise.boost(streaks[:, 6:] - streaks[:, :-6], full_output=True)
assert report.steps
assert not {"torchvision", "timm", "spandrel", "torch._dynamo", "triton"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
