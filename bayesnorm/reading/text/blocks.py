"""UTF-8 text as a stream of blocks of complete lines, with their line numbers."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from bayesnorm.errors import LineError
from bayesnorm.numerics.arrays import Ints

# Large enough to amortize the fixed cost of a block, and small enough to keep memory flat.
BLOCK_LINE_COUNT = 100_000
MIN_BLOCK_SIZE = 1 << 18
MAX_BLOCK_SIZE = 1 << 21
MAX_LINE_SIZE = 1 << 23
# The last block has at least this many lines, so that it holds any notes below the table.
TAIL_LINE_COUNT = 100

_CONTENT = re.compile(rb"[^\s,;|]")


@dataclass(frozen=True)
class LineBlock:
    """Consecutive lines, each of which ends in a newline."""

    data: bytes
    first_line: int
    line_count: int
    is_last: bool = False

    @classmethod
    def from_bytes(cls, data: bytes, first_line: int) -> "LineBlock":
        """Count the lines in `data`."""
        is_newline = np.frombuffer(data, np.uint8) == ord("\n")
        return cls(data, first_line, int(np.count_nonzero(is_newline)))

    @property
    def next_line(self) -> int:
        return self.first_line + self.line_count

    def take_before(self, line: int) -> "LineBlock":
        """Return the lines before `line`."""
        count, offset = self._locate_line(line)
        return LineBlock(self.data[:offset], self.first_line, count)

    def take_from(self, line: int) -> "LineBlock":
        """Return the lines from `line` on."""
        count, offset = self._locate_line(line)
        first_line = self.first_line + count
        return LineBlock(self.data[offset:], first_line, self.line_count - count, self.is_last)

    def _locate_line(self, line: int) -> tuple[int, int]:
        """Return the number of lines and of bytes before `line`."""
        count = min(max(line - self.first_line, 0), self.line_count)
        # Nearly all cuts are a few lines from one end, so the other lines are not scanned.
        if 2 * count <= self.line_count:
            offset = 0
            for _ in range(count):
                offset = self.data.index(b"\n", offset) + 1
        else:
            offset = len(self.data)
            for _ in range(self.line_count - count):
                offset = self.data.rindex(b"\n", 0, offset - 1) + 1
        return count, offset

    def append_block(self, later: "LineBlock") -> "LineBlock":
        """Concatenate two blocks, with empty lines for any gap between them."""
        data = b"".join([self.data, b"\n" * (later.first_line - self.next_line), later.data])
        return LineBlock(data, self.first_line, later.next_line - self.first_line, later.is_last)

    def find_content_end(self) -> int:
        """Return the line after the last that holds more than whitespace and delimiters."""
        return self.next_line + 1 - self.data.count(b"\n", len(self.data.rstrip(b" \t\n,;|")))


def find_byte(data: bytes, character: str) -> Ints:
    """Return the offsets of an ASCII character."""
    return np.flatnonzero(np.frombuffer(data, np.uint8) == ord(character))


def iter_blocks(chunks: Iterable[bytes]) -> Iterator[LineBlock]:
    """Yield the blocks that hold more than whitespace and delimiters."""
    line = 1
    target_size = MIN_BLOCK_SIZE
    pending: list[bytes] = []
    for chunk in chunks:
        # A final carriage return may be the first half of a CRLF.
        end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r", 0, -1)) + 1
        size = sum(map(len, pending)) + end
        if size > MAX_LINE_SIZE:
            problem = f"longer than the limit of {MAX_LINE_SIZE >> 20} MB."
            raise LineError(line, f"{problem} Put each value on a separate line.")
        if not end or size < target_size:
            pending.append(chunk)
            continue
        block = _create_block(b"".join([*pending, memoryview(chunk)[:end]]), line)
        pending = [chunk[end:]]
        line = block.next_line
        target_size = min(len(block.data) * BLOCK_LINE_COUNT // block.line_count, MAX_BLOCK_SIZE)
        if _CONTENT.search(block.data):
            yield block
    block = _create_block(b"".join(pending), line)
    if _CONTENT.search(block.data):
        yield block


def _create_block(data: bytes, first_line: int) -> LineBlock:
    """Normalize line endings, and remove the DOS end-of-file character."""
    if b"\r" in data:
        following = np.frombuffer(data, np.uint8).take(find_byte(data, "\r") + 1, mode="clip")
        is_crlf = (following == ord("\n")).all()
        data = data.translate(None, b"\r") if is_crlf else re.sub(rb"\r\n?", b"\n", data)
    if not data.endswith(b"\n"):
        data = data.removesuffix(b"\x1a") + b"\n"
    return LineBlock.from_bytes(data, first_line)


def skip_to_line(blocks: Iterable[LineBlock], line: int) -> Iterator[LineBlock]:
    """Yield the lines from `line` on."""
    return (block.take_from(line) for block in blocks if block.next_line > line)


def buffer_tail(blocks: Iterable[LineBlock], footer_line_count: int) -> Iterator[LineBlock]:
    """Drop the last `footer_line_count` lines, and mark the last block.

    Empty rows at the very end are not counted.
    """
    pending: deque[LineBlock] = deque()
    end = 0
    for block in blocks:
        pending.append(block)
        end = block.find_content_end() - footer_line_count if footer_line_count else block.next_line
        while pending[0].next_line + TAIL_LINE_COUNT <= end:
            yield pending.popleft()
    if remaining := [block for block in pending if block.first_line < end]:
        yield replace(reduce(LineBlock.append_block, remaining).take_before(end), is_last=True)
