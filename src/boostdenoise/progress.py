"""Progress, reported as shares of a job so that nested steps need not know of each other."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm.auto import tqdm

Advance = Callable[[float], None]
#: Whether to show a bar, or a function that is told the share done so far.
Progress = bool | Callable[[float], object] | None


def unwatched(share: float) -> None:
    """An `Advance` that shows nothing."""


def part(advance: Advance, share: float) -> Advance:
    """The `Advance` of a step that is `share` of the job."""
    return lambda done: advance(done * share)


@contextmanager
def whole_part(advance: Advance, share: float) -> Iterator[Advance]:
    """As `part`, but the share counts in full at the end, even if some of its work was skipped."""
    left = 1.0

    def step(done: float) -> None:
        nonlocal left
        done = min(done, left)
        left -= done
        advance(done * share)

    yield step
    step(left)


@contextmanager
def progress_bar(show: Progress, label: str = "denoising") -> Iterator[Advance]:
    """A bar; by default only in a terminal or notebook, and only once the wait is noticeable.

    A function stands in for the bar, and cancels the job by raising.
    """
    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    hidden, delay = (None, 1) if show is None else (callable(show) or not show, 0)
    done = 0.0
    with tqdm(
        total=1, desc=label, disable=hidden, delay=delay, leave=False, bar_format=layout
    ) as bar:

        def advance(share: float) -> None:
            nonlocal done
            done = min(done + share, 0.9999)
            bar.update(done - bar.n)
            if callable(show):
                show(done)

        yield advance
        if callable(show):
            show(1.0)
