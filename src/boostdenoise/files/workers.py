"""Running jobs on any executor, so that no file's failure costs another's result."""

import multiprocessing
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from PIL import Image

from boostdenoise.errors import BoostDenoiseError
from boostdenoise.files.jobs import FileJob
from boostdenoise.files.paths import Route


@dataclass(frozen=True)
class FileResult:
    """What became of one file.

    Attributes
    ----------
    message
        Why it was skipped or failed.
    notes
        What to know of a written file: metadata that its format cannot hold, a change to floats,
        and warnings.
    """

    source: Path
    target: Path
    status: Literal["written", "skipped", "failed"]
    message: str = ""
    notes: tuple[str, ...] = ()


def failure(route: Route, reason: str) -> FileResult:
    message = reason if str(route.source) in reason else f"{route.source}: {reason}"
    return FileResult(route.source, route.target, "failed", message)


def run_jobs(jobs: Sequence[FileJob], executor: Executor | None) -> Iterator[FileResult]:
    """Each route's result, as it finishes."""
    for results in _run_on(executor, jobs) if executor else map(_run, jobs):
        yield from results


def process_pool(workers: int) -> ProcessPoolExecutor:
    """Processes that share this machine's cores; spawned, as torch does not survive a fork."""
    settings = max(torch.get_num_threads() // workers, 1), Image.MAX_IMAGE_PIXELS
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start, settings)


def _start(threads: int, most_pixels: int | None) -> None:
    Image.MAX_IMAGE_PIXELS = most_pixels
    torch.set_num_threads(threads)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A pool's workers would otherwise wait for ever once their parent is killed."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _run(job: FileJob) -> list[FileResult]:
    results: list[FileResult] = []
    try:
        for route, notes in zip(job.routes, job.run(), strict=True):
            results.append(FileResult(route.source, route.target, "written", notes=tuple(notes)))
    except Exception as error:  # Others than ours: too little memory or disk for this one file.
        kind = "" if isinstance(error, BoostDenoiseError) else f"{type(error).__name__}: "
        results += [failure(route, f"{kind}{error}") for route in job.routes[len(results) :]]
    return results


def _run_on(
    executor: Executor, jobs: Sequence[FileJob], retry: bool = True
) -> Iterator[list[FileResult]]:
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
                reason = (
                    f"its worker was lost ({type(error).__name__}), perhaps for lack of memory."
                )
                yield [failure(route, reason) for route in futures[future].routes]
    finally:
        for future in futures:
            future.cancel()
    # One lost process breaks a whole pool. Running its files alone finds the one to blame.
    for job in stranded:
        with process_pool(1) as alone:
            yield from _run_on(alone, [job], retry=False)
