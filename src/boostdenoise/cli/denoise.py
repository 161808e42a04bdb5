"""Denoise image files."""

import argparse
import sys
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from boostdenoise.cli.common import add_stage_two, positive, report, report_error, share

if TYPE_CHECKING:
    from boostdenoise.files.workers import FileResult

_PASSED_ON = (
    "model weights preprocessed recursive output_format dtype strength grain data_range "
    "effort method device seed preview overwrite"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="IN", help="image files, or folders of them")
    add("-o", "--output", required=True, metavar="OUT", help="a folder or, for one input, a file")
    add("--recursive", action="store_true", help="take subfolders too, and mirror them in OUT")
    add(
        "--sequence",
        action=argparse.BooleanOptionalAction,
        help="the files are frames of one series, as of a burst; or not even a stack's planes are",
    )
    add(
        "--format",
        dest="output_format",
        metavar="EXTENSION",
        help="for the files in a folder OUT, such as png or ome.tif (default: their own)",
    )
    add(
        "--dtype",
        help="float32, float64 or same (default: same, unless rounding would destroy the result)",
    )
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
    add("--strength", type=share, default=1.0, help="from 0 (the first stage) to 1 (default)")
    add("--grain", type=share, default=0.0, help="the share of colourless grain to keep, 0 to 1")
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
    from PIL import Image

    import boostdenoise as bd
    from boostdenoise.files.paths import Search
    from boostdenoise.files.workers import process_pool

    Image.MAX_IMAGE_PIXELS = None  # It is below some cameras' frames, and each reader has a limit.
    passed_over = +Search(options.inputs, options.output, options.recursive).passed_over
    passed_on = {name: getattr(options, name) for name in _PASSED_ON.split()}
    if options.sequence is False:
        passed_on["sequence_axis"] = None
    with process_pool(options.jobs) if options.jobs > 1 else nullcontext() as executor:
        results = bd.denoise_files(
            options.inputs,
            options.output,
            sigma=bd.NoiseModel.load(options.noise_model) if options.noise_model else options.sigma,
            refiner=bd.FittedRefiner.load(options.refiner) if options.refiner else None,
            executor=executor,
            sequence=bool(options.sequence),
            **passed_on,
        )
    for result in results:
        for note in result.notes:
            report(f"{result.source}: {note}")
        if result.status == "failed":
            report_error(result.message)
    statuses = [result.status for result in results]
    if statuses == ["skipped"] and results[0].target.name == Path(options.output).name:
        report_error(f"{results[0].message}; pass --overwrite to replace it.")
        return 1
    if len(results) > 1 or "skipped" in statuses or passed_over:
        print(_summary(results, passed_over), file=sys.stderr)
    return int("failed" in statuses)


def _summary(results: "list[FileResult]", passed_over: Counter[str]) -> str:
    hints = {
        "skipped": " (--overwrite replaces existing outputs)",
        "subfolder": " (--recursive takes subfolders)",
    }
    statuses = Counter(result.status for result in results)
    parts = [f"{count} {status}{hints.get(status, '')}" for status, count in statuses.items()]
    parts += [
        f"{count} {kind}{'s' * (count > 1)} passed over{hints.get(kind, '')}"
        for kind, count in passed_over.items()
    ]
    return ", ".join(parts)
