"""Measure first stages, with and without stage two, on a folder of images or stacks."""

import argparse
from pathlib import Path

from boostdenoise.cli.common import add_stage_two, load_named, positive
from boostdenoise.errors import InputError

_FILES = ("results.md", "results.json", "gains.png")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "images",
        type=Path,
        help="a folder of clean images or stacks, or one with noisy/ and clean/ pairs",
    )
    add("-o", "--output", type=Path, help=f"a folder for {', '.join(_FILES)}")
    add(
        "--model",
        action="append",
        metavar="NAME[=WEIGHTS]",
        help="an adapter, or dip for a deep image prior; repeatable (default: utransformer)",
    )
    add(
        "--sigma",
        type=positive,
        nargs="+",
        default=[25],
        help="white noise to add to clean images, out of 255 (default: 25)",
    )
    add("--blind", action="store_true", help="estimate the noise rather than pass its level")
    add("--every", type=positive, default=1, metavar="N", help="take every Nth image")
    add("--crop", type=positive, metavar="SIDE", help="take the centre of each image")
    add_stage_two(parser)
    add("--overwrite", action="store_true", help="replace earlier results in the output folder")


def run(options: argparse.Namespace) -> int:
    from tqdm.auto import tqdm

    from boostdenoise.atomic import replacing
    from boostdenoise.evaluation import benchmark, tables
    from boostdenoise.evaluation.deep_image_prior import DeepImagePrior
    from boostdenoise.files.datasets import has_pairs, image_paths, read_sample

    outputs = [options.output / name for name in _FILES] if options.output else []
    if not options.overwrite and any(path.exists() for path in outputs):
        raise InputError(
            f"{options.output} holds earlier results; pass --overwrite to replace them."
        )
    stages = {
        name: DeepImagePrior() if name == "dip" else load_named(name, options.device)
        for name in options.model or ["utransformer"]
    }
    paths, paired = image_paths(options.images)[:: options.every], has_pairs(options.images)
    samples = (
        read_sample(path, paired, options.crop, stacks=True)
        for path in tqdm(paths, unit="image", disable=None)
    )
    settings = {name: getattr(options, name) for name in ("blind", "effort", "method", "device")}
    scores = list(benchmark.score(samples, stages, options.sigma, **settings))
    print(tables.markdown(scores), end="")
    if outputs:
        options.output.mkdir(parents=True, exist_ok=True)
        with (
            replacing(outputs[0]) as table,
            replacing(outputs[1]) as figures,
            replacing(outputs[2]) as plot,
        ):
            table.write_text(tables.markdown(scores), "utf-8")
            figures.write_text(tables.to_json(scores), "utf-8")
            tables.plot(scores, plot)
    return 0
