"""Denoising many files, on any executor, so that no file's failure costs another's result."""

import multiprocessing
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch
from tqdm.auto import tqdm

from boostdenoise.errors import BoostDenoiseError, InputError
from boostdenoise.files.io import is_image_name, visible_files
from boostdenoise.files.jobs import Job, load_first_stage

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class FileResult:
    """What became of one file. `message` says why it was skipped or failed."""

    source: Path
    target: Path
    status: Literal["written", "skipped", "failed"]
    message: str = ""


def denoise_files(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    model: str | None = None,
    weights: PathLike | None = None,
    preprocessed: PathLike | None = None,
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
    overwrite
        Whether to replace existing outputs. Otherwise they are skipped, so that a rerun resumes.
    preview
        Whether to write ``NAME.preview.png`` beside each output.
    executor
        Any `concurrent.futures.Executor`, such as a Dask client's ``get_executor()``. Its workers
        must see the same paths.
    progress, **options
        As for `refine`, including `sigma`.

    Returns
    -------
    list of FileResult
        One for each input, in order. A file that fails is reported there, and the rest finish.
    """
    if "dtype" in options:
        raise InputError("Files keep their dtype. For floats, read the image and call boost.")
    pairs = _pair_up([inputs] if isinstance(inputs, str | os.PathLike) else list(inputs), output)
    weights_name = None if weights is None else str(weights)
    model = model or ("utransformer" if weights_name else None)
    if preprocessed and (len(pairs) > 1 or model):
        raise InputError("A preprocessed file goes with one input, and with no model or weights.")
    if model:  # Bad weights are one error, not one for each file.
        load_first_stage.cache_clear()
        load_first_stage(model, weights_name, device=options.get("device"))
    options["progress"] = progress if len(pairs) == 1 and not executor else False
    jobs = [
        Job(
            source,
            target,
            target.with_name(f"{target.name}.preview.png") if preview else None,
            Path(preprocessed) if preprocessed else None,
            model,
            weights_name,
            options,
        )
        for source, target in pairs
    ]
    _check_targets(jobs)
    results, pending = {}, []
    for job in jobs:
        if job.target.exists() and not overwrite:
            results[job.source] = FileResult(
                job.source, job.target, "skipped", f"{job.target} exists"
            )
        elif job.preview and job.preview.exists() and not overwrite:
            results[job.source] = _failure(job, f"{job.preview} exists; overwrite it or move it.")
        else:
            pending.append(job)
    finished = _run_on(executor, pending) if executor else map(_run, pending)
    hidden = True if len(jobs) == 1 else None if progress is None else not progress
    for result in tqdm(finished, total=len(pending), unit="file", disable=hidden):
        results[result.source] = result
    return [results[job.source] for job in jobs]


def process_pool(workers: int) -> ProcessPoolExecutor:
    """Processes that share this machine's cores; spawned, as torch does not survive a fork."""
    threads = max(torch.get_num_threads() // workers, 1)
    return ProcessPoolExecutor(
        workers, multiprocessing.get_context("spawn"), torch.set_num_threads, (threads,)
    )


def _pair_up(inputs: Sequence[PathLike], output: PathLike) -> list[tuple[Path, Path]]:
    paths, target = [Path(path).absolute() for path in inputs], Path(output).absolute()
    sources = [
        file for path in paths for file in (visible_files(path) if path.is_dir() else [path])
    ]
    # Previews from an earlier run are not inputs, unless they are named one by one.
    sources = list(
        dict.fromkeys(s for s in sources if s in paths or not s.name.endswith(".preview.png"))
    )
    if not sources:
        raise InputError(
            f"There are no files in {', '.join(map(str, inputs))}; subfolders are not searched."
        )
    is_one_file = sources == paths and len(sources) == 1
    if target.is_dir() or str(output).endswith(("/", os.sep)):
        return [(source, target / source.name) for source in sources]
    if is_one_file and target.suffix:
        return [(sources[0], target)]
    if is_image_name(target) or target.exists():
        raise InputError(f"The output {output} is a file's name, but these inputs need a folder.")
    return [(source, target / source.name) for source in sources]


def _check_targets(jobs: Sequence[Job]) -> None:
    """Refuse, before anything is written, outputs that would land on each other or on an input."""
    inputs = {path.resolve() for job in jobs for path in (job.source, job.preprocessed) if path}
    claimed: dict[str, Path] = {}
    for job in jobs:
        for target in filter(None, (job.target, job.preview)):
            if target.resolve() in inputs:
                raise InputError(
                    f"{target} is an input, and those are never replaced. Choose another output."
                )
            # Many file systems ignore case.
            if (other := claimed.setdefault(str(target).casefold(), job.source)) != job.source:
                raise InputError(
                    f"{other} and {job.source} would both be written to {target}. "
                    "Run them separately."
                )


def _failure(job: Job, reason: str) -> FileResult:
    return FileResult(
        job.source,
        job.target,
        "failed",
        reason if str(job.source) in reason else f"{job.source}: {reason}",
    )


def _run(job: Job) -> FileResult:
    try:
        job.run()
    except BoostDenoiseError as error:
        return _failure(job, str(error))
    except Exception as error:  # A full disk, or too little memory for this one file.
        return _failure(job, f"{type(error).__name__}: {error}")
    return FileResult(job.source, job.target, "written")


def _run_on(executor: Executor, jobs: Sequence[Job], retry: bool = True) -> Iterator[FileResult]:
    futures, stranded = {}, []
    try:
        for job in jobs:
            try:
                futures[executor.submit(_run, job)] = job
            except BrokenExecutor:
                stranded.append(job)
        for future in as_completed(futures):
            if (error := future.exception()) is None:
                yield future.result()
            elif retry and isinstance(error, BrokenExecutor):
                stranded.append(futures[future])
            else:
                yield _failure(
                    futures[future],
                    f"its worker was lost ({type(error).__name__}), perhaps for lack of memory.",
                )
    finally:
        for future in futures:
            future.cancel()
    # One lost process breaks a whole pool. Running its files alone finds the one to blame.
    for job in stranded:
        with process_pool(1) as alone:
            yield from _run_on(alone, [job], retry=False)
