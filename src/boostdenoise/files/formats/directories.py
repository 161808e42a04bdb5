"""Editing the lists of tags in a TIFF or in EXIF, without moving anything that they point to.

tifffile can change a tag's value, but neither add a tag nor remove one.
"""

import os
import struct
from collections.abc import Mapping, Sequence
from typing import IO, NamedTuple

from tifffile import TIFF

#: Tables and colour sampling of the JPEG compressions.
JPEG_TAGS = (347, *range(512, 522), *range(529, 533))
#: The tags that say how pixels are stored, as opposed to what they show.
ENCODING_TAGS = frozenset(
    {*range(254, 260), 262, 266, 273, *range(277, 282), 284, 317, *range(322, 326)}
    | {*range(338, 342), *JPEG_TAGS}
)


class Value(NamedTuple):
    """A tag's data type, its count of such items, and their bytes."""

    kind: int
    length: int
    content: bytes


class Directories:
    """The chain of image file directories in an open file. Each is known by its offset."""

    def __init__(self, file: IO[bytes]) -> None:
        file.seek(0)
        self._file = file
        self._format = {
            b"II*\0": TIFF.CLASSIC_LE,
            b"MM\0*": TIFF.CLASSIC_BE,
            b"II+\0": TIFF.BIG_LE,
            b"MM\0+": TIFF.BIG_BE,
        }[file.read(4)]
        self.byteorder = self._format.byteorder
        self._links: dict[int, int] = {}  # Where the pointer to each directory is.

    @property
    def first(self) -> int:
        return self._number(self._format.offsetsize, self._format.offsetformat)

    def entries(self, offset: int) -> list[tuple[int, bytes]]:
        """Each tag's code, and its entry as stored: code, type, count, and value or offset."""
        count, size = self._number(offset, self._format.tagnoformat), self._format.tagsize
        stored = [self._file.read(size) for _ in range(count)]
        return [(struct.unpack_from(f"{self.byteorder}H", entry)[0], entry) for entry in stored]

    def value(self, entry: bytes) -> Value:
        """What an entry holds or points to."""
        _, kind, count, field = struct.unpack(self._format.tagheaderformat, entry)
        size = count * struct.calcsize(self.byteorder + TIFF.DATA_FORMATS[kind])
        if size > len(field):
            self._file.seek(struct.unpack(self._format.offsetformat, field)[0])
            field = self._file.read(size)
        return Value(kind, count, field[:size])

    def integers(self, kind: int, numbers: Sequence[int]) -> Value:
        layout = f"{self.byteorder}{len(numbers)}{TIFF.DATA_FORMATS[kind][-1]}"
        return Value(kind, len(numbers), struct.pack(layout, *numbers))

    def integer(self, entry: bytes) -> int:
        """The value of an entry with one integer, such as the offset of another directory."""
        return int.from_bytes(
            self.value(entry).content, "big" if self.byteorder == ">" else "little"
        )

    def entry(self, code: int, value: Value) -> bytes:
        """A new entry. A value that does not fit into it is appended to the file."""
        field = value.content
        if len(field) > self._format.offsetsize:
            field = struct.pack(self._format.offsetformat, self.append(field))
        return struct.pack(self._format.tagheaderformat, code, value.kind, value.length, field)

    def add(self, entries: Sequence[bytes]) -> int:
        """Append a directory that is not part of the chain, and return its offset."""
        count = struct.pack(self._format.tagnoformat, len(entries))
        return self.append(b"".join([count, *entries, bytes(self._format.offsetsize)]))

    def update(self, offset: int, changes: Mapping[int, bytes | None]) -> None:
        """Replace, add or, for None, remove entries. A directory that grows moves to the end."""
        before, pending = self.entries(offset), dict(changes)
        following = self._file.read(self._format.offsetsize)
        changed = [(code, pending.pop(code, entry)) for code, entry in before]
        after = [e for _, e in sorted([*changed, *pending.items()], key=lambda e: e[0]) if e]
        content = struct.pack(self._format.tagnoformat, len(after)) + b"".join(after)
        if len(after) > len(before):
            link, offset = self._link_to(offset), self.append(content + following)
            self.put(link, struct.pack(self._format.offsetformat, offset))
        else:
            self.put(offset, content + following)
        self._links[struct.unpack(self._format.offsetformat, following)[0]] = offset + len(content)

    def append(self, content: bytes, aligned: bool = True) -> int:
        """Add bytes at the end, and return their offset. OverflowError if no tag could hold it."""
        end = self._file.seek(0, os.SEEK_END)
        offset = end + (end % 2 if aligned else 0)
        if offset + len(content) >= 256**self._format.offsetsize:
            raise OverflowError
        self.put(offset, content)
        return offset

    def put(self, offset: int, content: bytes) -> None:
        self._file.seek(offset)
        self._file.write(content)

    def _link_to(self, offset: int) -> int:
        link = self._format.offsetsize
        while offset not in self._links:
            current = self._number(link, self._format.offsetformat)
            self._links[current] = link
            count = self._number(current, self._format.tagnoformat)
            link = current + self._format.tagnosize + count * self._format.tagsize
        return self._links[offset]

    def _number(self, position: int, layout: str) -> int:
        self._file.seek(position)
        return struct.unpack(layout, self._file.read(struct.calcsize(layout)))[0]
