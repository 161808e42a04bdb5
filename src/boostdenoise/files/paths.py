"""Which files a batch takes, and where each result goes."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from boostdenoise.errors import ImageFileError, InputError
from boostdenoise.files.io import is_image_name

PathLike = str | os.PathLike[str]

_PREVIEW = ".preview.png"


class Route(NamedTuple):
    """An input, and the files that are made from it."""

    source: Path
    target: Path
    preview: Path | None


@dataclass
class Search:
    """The files among `inputs` or in their folders, and a count of what is passed over."""

    inputs: Sequence[PathLike]
    output: PathLike
    recursive: bool
    sources: list[Path] = field(init=False)
    passed_over: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self._paths = [Path(path).absolute() for path in self.inputs]
        found = (self._walk(path, ()) if is_folder(path) else [path] for path in self._paths)
        self.sources = list(dict.fromkeys(source for sources in found for source in sources))

    def routes(self, output_format: str | None, preview: bool) -> list[Route]:
        """Where each source's result goes."""
        if not self.sources:
            hint = " --recursive takes subfolders." if self.passed_over["subfolder"] else ""
            raise InputError(f"There are no files in {', '.join(map(str, self.inputs))}.{hint}")
        suffix = output_format and f".{output_format.lstrip('.')}"
        if suffix and not is_image_name(Path(f"image{suffix}")):
            raise InputError(f"The format is an extension, such as tif, not {output_format!r}.")
        targets = self._targets(suffix)
        return [
            Route(source, target, target.with_name(target.name + _PREVIEW) if preview else None)
            for source, target in zip(self.sources, targets, strict=True)
        ]

    def _targets(self, suffix: str | None) -> list[Path]:
        output = Path(self.output).absolute()
        has_slash = str(self.output).endswith(("/", os.sep)) and output.suffix != ".zarr"
        if not (is_folder(output) or has_slash):
            if self.sources == self._paths and len(self.sources) == 1 and output.suffix:
                if suffix and not output.name.lower().endswith(suffix.lower()):
                    raise InputError(f"The output {self.output} is not of the format {suffix}.")
                return [output]
            if is_image_name(output) or output.exists():
                raise InputError(
                    f"The output {self.output} is a file's name, but these inputs need a folder."
                )
        tops = [os.path.normpath(path if is_folder(path) else path.parent) for path in self._paths]
        root = os.path.commonpath(tops) if self.recursive else None
        targets = [output / os.path.relpath(s, root or s.parent) for s in self.sources]
        return [t.with_name(t.stem.removesuffix(".ome") + suffix) if suffix else t for t in targets]

    def _walk(self, folder: Path, above: tuple[object, ...]) -> Iterator[Path]:
        above = (*above, _identity(folder))
        self.passed_over["hidden image"] += sum(
            is_image_name(path) and not path.name.startswith("._") for path in folder.glob(".*")
        )
        for path in sorted(visible_entries(folder), key=_natural_order):
            if path.name.endswith(_PREVIEW):
                self.passed_over["earlier preview"] += 1
            elif not is_folder(path):
                yield path
            elif _identity(path) in (*above, _identity(Path(self.output))):
                continue  # A link that leads in a circle, or our own results.
            elif not self.recursive:
                self.passed_over["subfolder"] += 1
            elif not os.access(path, os.R_OK | os.X_OK):
                self.passed_over["unreadable folder"] += 1
            else:
                yield from self._walk(path, above)


def is_folder(path: Path) -> bool:
    """Whether `path` is a folder, and not an OME-Zarr image, which counts as a file."""
    return path.suffix.lower() != ".zarr" and path.is_dir()


def visible_entries(folder: Path) -> list[Path]:
    """What is directly in `folder`, in order, less the hidden files that systems leave there."""
    if not folder.is_dir():
        raise ImageFileError(f"{folder} is not a folder.")
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def check_routes(routes: Sequence[Route], also_read: Path | None) -> None:
    """Refuse, before anything is written, outputs that would land on each other or on an input."""
    inputs = [*(route.source for route in routes), *filter(None, [also_read])]
    files = {_identity(path) for path in inputs} - {None}
    # An OME-Zarr image is a folder, which an output could hold or lie in.
    folders = {folder for path in inputs for folder in path.parents}
    holders = set(map(_identity, folders)) - {None}
    claimed: dict[str, Path] = {}
    for route in routes:
        for target in filter(None, (route.target, route.preview)):
            lies_in = set(map(_identity, [target, *target.parents]))
            if _identity(target) in holders or files & lies_in:
                raise InputError(
                    f"{target} is an input, and those are never replaced. Choose another output."
                )
            # Many file systems ignore case.
            if (other := claimed.setdefault(str(target).casefold(), route.source)) != route.source:
                raise InputError(
                    f"{other} and {route.source} would both be written to {target}. "
                    "Run them separately."
                )


def _identity(path: Path) -> tuple[int, int] | None:
    """What all names of an existing file share, whatever their case or links."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino or hash(str(path).casefold())


def _natural_order(path: Path) -> list[str | int]:
    """A key that puts frame2 before frame10."""
    parts = re.split("([0-9]+)", path.name)
    return [int(part) if number % 2 else part for number, part in enumerate(parts)]
