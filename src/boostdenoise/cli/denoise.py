"""Denoise image files."""

import argparse
import sys
from contextlib import nullcontext
from pathlib import Path

from boostdenoise.cli.common import add_stage_two, positive, report_error


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        metavar="IN",
        help="PNG, JPEG, TIFF, WebP or .npy files, or folders of them",
    )
    add("-o", "--output", required=True, metavar="OUT", help="a folder or, for one input, a file")
    add(
        "--model",
        metavar="NAME",
        help="the first stage: utransformer (default), dncnn, drunet, swinir, ...",
    )
    add(
        "--weights",
        help="its weights: a path, a URL or hf://owner/repo/file (default: official ones)",
    )
    add("--preprocessed", metavar="FILE", help="another denoiser's result, to refine")
    noise = parser.add_mutually_exclusive_group().add_argument
    noise(
        "--sigma",
        type=float,
        help="white noise, in the file's units: 25 for 8 bits (default: estimated)",
    )
    noise("--noise-model", metavar="FILE", help="a model that NoiseModel.save wrote")
    add("--refiner", metavar="FILE", help="a fine-tuning that FittedRefiner.save wrote")
    add("--strength", type=float, default=1.0, help="from 0 (the first stage) to 1 (default)")
    add(
        "--data-range",
        type=float,
        metavar="WHITE",
        help="the value of white, for external networks",
    )
    add_stage_two(parser)
    add("--seed", type=int, default=0, help="default: 0")
    add("--preview", action="store_true", help="also write a side-by-side picture, OUT.preview.png")
    add(
        "--overwrite", action="store_true", help="replace existing outputs instead of skipping them"
    )
    add(
        "--jobs",
        type=positive,
        default=1,
        metavar="N",
        help="files to work on at once (default: 1)",
    )


def run(options: argparse.Namespace) -> int:
    import boostdenoise as bd
    from boostdenoise.files.many import process_pool

    passed = (
        "model weights preprocessed strength data_range effort method device seed preview overwrite"
    )
    with process_pool(options.jobs) if options.jobs > 1 else nullcontext() as executor:
        results = bd.denoise_files(
            options.inputs,
            options.output,
            sigma=bd.NoiseModel.load(options.noise_model) if options.noise_model else options.sigma,
            refiner=bd.FittedRefiner.load(options.refiner) if options.refiner else None,
            executor=executor,
            **{name: getattr(options, name) for name in passed.split()},
        )
    statuses = [result.status for result in results]
    for result in results:
        if result.status == "failed":
            report_error(result.message)
    if statuses == ["skipped"] and results[0].target.name == Path(options.output).name:
        report_error(f"{results[0].message}; pass --overwrite to replace it.")
        return 1
    if len(results) > 1 or "skipped" in statuses:
        counts = ", ".join(
            f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses)
        )
        print(
            counts + " (--overwrite replaces existing outputs)" * ("skipped" in statuses),
            file=sys.stderr,
        )
    return int("failed" in statuses)
