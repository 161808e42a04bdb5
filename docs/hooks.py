"""Fills the manual's generated parts from the code, so that they cannot drift from it."""

import argparse
from dataclasses import astuple
from typing import Any

from boostdenoise.adapters import REGISTRY
from boostdenoise.cli import bench, denoise, train


def _adapter_table() -> str:
    rows = [("Name", "Denoiser", "Weights", "Licence", "Tested with"), ("---",) * 5]
    rows += [(f"`{name}`", *astuple(entry)) for name, entry in REGISTRY.items()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _options() -> str:
    sections = []
    for name, command in {"denoise": denoise, "train": train, "bench": bench}.items():
        parser = argparse.ArgumentParser(f"boostdenoise {name}", description=command.__doc__)
        command.add_arguments(parser)
        sections.append(f"### {name}\n\n```text\n{parser.format_help()}```")
    return "\n\n".join(sections)


def on_page_markdown(markdown: str, **context: Any) -> str:
    markdown = markdown.replace("<!-- adapter table -->", _adapter_table())
    return markdown.replace("<!-- options -->", _options())
