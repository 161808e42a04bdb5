"""Writing a file so that it appears whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and move the file or folder made there to `path` if all went well.

    What replaces an older file gets its permissions. Until then only its owner can reach it.
    """
    with tempfile.TemporaryDirectory(prefix=".boostdenoise-", dir=path.parent) as scratch:
        temporary, spare = Path(scratch, path.name), Path(scratch, ".spare")
        yield temporary
        if temporary.is_file():
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())  # Some file systems report a full disk no earlier.
        if path.exists() and path.is_dir() == temporary.is_dir():
            shutil.copymode(path, temporary)
        elif temporary.is_file():
            spare.touch()  # safetensors would leave a new file readable by its owner alone.
            shutil.copymode(spare, temporary)
        try:
            if temporary.is_dir() and path.is_dir():
                path.rename(spare)  # A folder cannot be renamed onto another.
            temporary.replace(path)
        finally:
            if spare.is_dir() and not path.exists():
                spare.rename(path)
