"""Text as a stream of blocks of whole lines, each of which knows its place in the file."""

import codecs
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from bayesnorm.errors import LineError

# Enough lines to make the fixed cost of a block small, and few enough to keep memory flat.
BLOCK_LINES, SMALLEST_BLOCK, LARGEST_BLOCK = 110_000, 1 << 18, 5 << 19
LONGEST_LINE = 1 << 23

_CONTENT = re.compile(rb"[^\s,;|]")
_TRAILING_BLANKS = b" \t\n,;|"


@dataclass(frozen=True)
class Block:
    data: bytes  # UTF-8; every line ends in a newline
    first_line: int
    line_count: int

    @classmethod
    def of(cls, data: bytes, first_line: int) -> "Block":
        return cls(data, first_line, int(np.count_nonzero(np.frombuffer(data, np.uint8) == 10)))

    @property
    def next_line(self) -> int:
        return self.first_line + self.line_count

    def split(self, line: int) -> tuple["Block", "Block"]:
        """The lines before `line`, and the rest."""
        count = min(max(line - self.first_line, 0), self.line_count)
        ends = np.flatnonzero(np.frombuffer(self.data, np.uint8) == 10)
        cut = ends[count - 1] + 1 if count else 0
        rest = Block(self.data[cut:], self.first_line + count, self.line_count - count)
        return Block(self.data[:cut], self.first_line, count), rest

    def joined(self, later: "Block") -> "Block":
        gap = b"\n" * (later.first_line - self.next_line)
        return Block(
            self.data + gap + later.data, self.first_line, later.next_line - self.first_line
        )


def blocks_of(read: Callable[[int], bytes]) -> Iterator[Block]:
    """The blocks of UTF-8 text that hold more than blanks and delimiters."""
    line, size, rest = 1, SMALLEST_BLOCK, b""
    while (more := read(size)) or rest:
        # A carriage return at the very end may be the first half of a line's end.
        end = max(more.rfind(b"\n"), more.rfind(b"\r", 0, -1)) + 1
        if more and not end:
            rest += more
            if len(rest) > LONGEST_LINE:
                problem = f"longer than the limit of {LONGEST_LINE >> 20} MB."
                raise LineError(line, f"{problem} Give each value a line.")
            continue
        data, rest = b"".join([rest, memoryview(more)[:end]]), more[end:]
        block = Block.of(_with_newlines(data), line)
        line = block.next_line
        size = len(block.data) * BLOCK_LINES // block.line_count
        size = min(max(size, SMALLEST_BLOCK), LARGEST_BLOCK)
        if _CONTENT.search(block.data):
            yield block


def _with_newlines(data: bytes) -> bytes:
    """Byte-order marks and the DOS end-of-file mark are not content."""
    if b"\xef" in data:
        data = data.replace(codecs.BOM_UTF8, b"")
    if b"\r" in data:
        text = np.frombuffer(data, np.uint8)
        is_alone = text[-1] == 13 or (text[np.flatnonzero(text == 13) + 1] != 10).any()
        data = re.sub(rb"\r\n?", b"\n", data) if is_alone else data.translate(None, b"\r")
    return data if data.endswith(b"\n") else data.removesuffix(b"\x1a") + b"\n"


def from_line(blocks: Iterable[Block], line: int) -> Iterator[Block]:
    for block in blocks:
        if block.next_line > line:
            yield block if block.first_line >= line else block.split(line)[1]


def without_last(
    blocks: Iterable[Block], count: int, tell: Callable[[int], None]
) -> Iterator[Block]:
    """All but the last `count` lines. Empty rows at the very end are not counted.

    `tell` gets the first of them.
    """
    held: deque[Block] = deque()
    end = 0
    for block in blocks:
        held.append(block)
        end = last_filled_line(block) + 1 - count
        while held and held[0].next_line <= end:
            yield held.popleft()
    tell(max(end, 1))
    if held and held[0].first_line < end:
        yield held[0].split(end)[0]


def last_filled_line(block: Block) -> int:
    return block.next_line - block.data.count(b"\n", len(block.data.rstrip(_TRAILING_BLANKS)))


def gathered(blocks: Iterator[Block], size: int) -> Block | None:
    """The next blocks as one, until it has `size` bytes."""
    whole = next(blocks, None)
    while whole and len(whole.data) < size and (block := next(blocks, None)):
        whole = whole.joined(block)
    return whole
