"""`denoise_files`."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from boostdenoise.errors import InputError, warn
from boostdenoise.files.io import is_image_name
from boostdenoise.files.jobs import FileJob, load_first_stage
from boostdenoise.files.paths import PathLike, Route, Search, check_routes
from boostdenoise.files.workers import FileResult, failure, run_jobs
from boostdenoise.pipeline import refine


def denoise_files(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    model: str | None = None,
    weights: PathLike | None = None,
    preprocessed: PathLike | None = None,
    recursive: bool = False,
    sequence: bool = False,
    output_format: str | None = None,
    dtype: Any = None,
    overwrite: bool = False,
    preview: bool = False,
    executor: Executor | None = None,
    progress: bool | None = None,
    **options: Any,
) -> list[FileResult]:
    """Denoise image files, keeping their depth, pages, alpha and metadata.

    Parameters
    ----------
    inputs
        Files, or folders whose files are taken.
    output
        A folder or, for one input, a file whose extension chooses the format.
    model, weights
        The first stage, as for `adapters.load`; by default the bundled U-Transformer.
    preprocessed
        For one input, a file that holds the first stage's result.
    recursive
        Whether to take subfolders too, and mirror them in `output`.
    sequence
        Whether the files are the frames of one series, such as a burst. With `recursive`, each
        folder is a series.
    output_format
        The extension of the files in an output folder, such as ``"png"``; by default their own.
    dtype
        ``"float32"``, ``"float64"``, or ``"same"`` for each file's own. By default that is kept,
        unless rounding would destroy the result and the format can hold floats.
    overwrite
        Whether to replace existing outputs. Otherwise they are skipped, so that a rerun resumes.
    preview
        Whether to write ``NAME.preview.png`` beside each output.
    executor
        Any `concurrent.futures.Executor`, such as a Dask client's ``get_executor()``. Its workers
        must see the same paths.
    progress
        Whether to show a bar; by default only in a terminal or a notebook.
    **options
        As for `refine`, including `sigma`. A file's own axes and no-data value stand in for
        `channel_axis` and `mask`.

    Returns
    -------
    list of FileResult
        One for each input, in order, with its `source`, `target`, `status`, `message` and `notes`.
        A file that fails is reported there, and the rest finish.
    """
    _check_names(options)
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    routes = Search(paths, output, recursive).routes(output_format, preview)
    first_stage = Path(preprocessed) if preprocessed else None
    check_routes(routes, first_stage)
    weights_name = None if weights is None else str(weights)
    model = model or ("utransformer" if weights_name else None)
    if preprocessed and (len(routes) > 1 or model):
        raise InputError("A preprocessed file goes with one input, and with no model or weights.")
    if model:  # Bad weights are one error, not one for each file.
        load_first_stage.cache_clear()
        load_first_stage(model, weights_name, device=options.get("device"))

    results = {
        route.source: done for route in routes if not overwrite and (done := _existing(route))
    }
    batches = _sequences(routes) if sequence else [[route] for route in routes]
    is_one_job = len(batches) == 1
    options["progress"] = progress if is_one_job and not executor else False
    settings = first_stage, model, weights_name, _dtype_name(dtype), options
    jobs = [
        FileJob(tuple(route.source for route in batch), pending, *settings)
        for batch in batches
        if (pending := tuple(route for route in batch if route.source not in results))
    ]
    hidden = True if is_one_job else None if progress is None else not progress
    count = len(routes) - len(results)
    for result in tqdm(run_jobs(jobs, executor), total=count, unit="file", disable=hidden):
        results[result.source] = result
    return [results[route.source] for route in routes]


def _check_names(options: dict[str, Any]) -> None:
    """A wrong option is one error, not one for each file."""
    usable = signature(refine).parameters.keys() - {"noisy", "mask", "out", "full_output"}
    if others := options.keys() - usable:
        raise InputError(f"denoise_files takes no {', '.join(sorted(others))}.")
    if "channel_axis" in options:
        warn("channel_axis is not used, as each file says where its channels are.")


def _existing(route: Route) -> FileResult | None:
    if os.path.lexists(route.target):
        return FileResult(route.source, route.target, "skipped", f"{route.target} exists")
    if route.preview and os.path.lexists(route.preview):
        return failure(route, f"{route.preview} exists; overwrite it or move it.")
    return None


def _sequences(routes: Sequence[Route]) -> list[list[Route]]:
    """The images bound for each folder. Any other file is alone, and so fails alone."""
    series = defaultdict(list)
    for route in routes:
        series[route.target.parent if is_image_name(route.source) else route.source].append(route)
    return list(series.values())


def _dtype_name(dtype: Any) -> str | None:
    if dtype is None or (isinstance(dtype, str) and dtype == "same"):
        return dtype
    try:
        return np.dtype(dtype).name
    except TypeError as error:
        raise InputError(f"dtype is float32, float64 or same, not {dtype!r}.") from error
