"""What several commands share."""

import argparse
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from boostdenoise.preprocessor import Preprocessor


def report_error(message: str) -> None:
    report(f"error: {message}")


def report(message: str) -> None:
    """Print one line, in which no character of a file's name can drive the terminal."""
    text = "".join(character if character.isprintable() else " " for character in message)
    print(f"boostdenoise: {text}", file=sys.stderr)


def positive(text: str) -> int:
    """An argument that counts something."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def share(text: str) -> float:
    """An argument that runs from 0 to 1."""
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"must be from 0 to 1, not {text}")
    return float(text)


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", help="such as cpu or cuda:1 (default: CUDA if it works, else the CPU)"
    )


def add_stage_two(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--effort",
        choices=("fast", "balanced", "best"),
        default="balanced",
        help="default: balanced",
    )
    parser.add_argument(
        "--method", choices=("adaptive", "paper"), default="adaptive", help="default: adaptive"
    )
    add_device(parser)


def load_named(specification: str, device: str | None) -> "Preprocessor":
    """The first stage ``NAME`` or ``NAME=WEIGHTS``."""
    from boostdenoise import adapters

    name, _, weights = specification.partition("=")
    return adapters.load(name, weights or None, device=device)
