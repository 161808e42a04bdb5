"""Scores as a Markdown table, as JSON and as a plot."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure

from boostdenoise.evaluation.benchmark import Score

_COLUMNS = (
    "First stage",
    "σ",
    "PSNR",
    "refined",
    "gain",
    "SSIM",
    "refined",
    "worst gain",
    "on",
    "s per image",
)


def _by_case(scores: Sequence[Score]) -> dict[tuple[str, str], list[Score]]:
    cases: dict[tuple[str, str], list[Score]] = {}
    for score in scores:
        sigma = "real" if score.sigma is None else f"{score.sigma:g}"
        cases.setdefault((score.first_stage, sigma), []).append(score)
    return cases


def _as_text(name: str) -> str:
    """A user's name for something, escaped so that it cannot end a cell or become markup."""
    printable = "".join(character if character.isprintable() else " " for character in name)
    return re.sub(r"[\\|`*\[\]<>&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable)


def markdown(scores: Sequence[Score]) -> str:
    """One row for each first stage and noise level."""
    rows: list[Sequence[str]] = [_COLUMNS, ["---"] * len(_COLUMNS)]
    for (name, sigma), group in _by_case(scores).items():
        worst = min(group, key=lambda score: score.gain)
        layouts = {
            "first_psnr": ".2f",
            "psnr": ".2f",
            "gain": "+.2f",
            "first_ssim": ".4f",
            "ssim": ".4f",
            "seconds": ".1f",
        }
        *means, seconds = (
            format(fmean(getattr(s, key) for s in group), layout) for key, layout in layouts.items()
        )
        rows.append(
            [_as_text(name), sigma, *means, f"{worst.gain:+.2f}", _as_text(worst.image), seconds]
        )
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def to_json(scores: Sequence[Score]) -> str:
    """Every image's figures."""
    return json.dumps([asdict(score) | {"gain": score.gain} for score in scores], indent=1) + "\n"


def plot(scores: Sequence[Score], path: Path) -> None:
    """Each image's gain, and the mean, for each first stage and noise level."""
    cases = _by_case(scores)
    figure = Figure((7, 1.2 + 0.4 * len(cases)), dpi=130, layout="constrained")
    axes = figure.subplots()
    for row, group in enumerate(cases.values()):
        gains = [score.gain for score in group]
        axes.barh(row, fmean(gains), 0.6, color="#b7d3ee")
        axes.plot(gains, [row] * len(gains), ".", color="#14508c")
    axes.set_yticks(
        range(len(cases)), [f"{name}, σ {sigma}" for name, sigma in cases], parse_math=False
    )
    axes.invert_yaxis()
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_xlabel("gain over the first stage, dB (dots are images, bars are means)")
    figure.savefig(path)
