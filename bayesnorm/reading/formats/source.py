"""Open a file or a pipe, decompress it, and decode it to UTF-8."""

import codecs
import gzip
import io
import os
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, Any

from bayesnorm.errors import Refusal, format_option
from bayesnorm.reading.text.blocks import MAX_LINE_SIZE

CHUNK_SIZE = 1 << 18

_HEAD_SIZE = 1 << 16


class _ReplayStream(io.RawIOBase):
    """A stream that repeats the bytes already read from a pipe, which cannot seek."""

    def __init__(self, head: bytes, stream: Any) -> None:
        self._head = io.BytesIO(head)
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return int(self._head.readinto(buffer) or self._stream.readinto(buffer))


@dataclass(frozen=True)
class Source:
    """A byte stream at its start, and a copy of its first bytes for detection."""

    head: bytes
    stream: IO[bytes]

    @classmethod
    def from_stream(cls, stream: Any) -> "Source":
        """Read the first lines, and rewind."""
        head = stream.read(_HEAD_SIZE) + stream.readline(MAX_LINE_SIZE)
        if _is_regular_file(stream):
            stream.seek(-len(head), io.SEEK_CUR)
            return cls(head, stream)
        return cls(head, io.BufferedReader(_ReplayStream(head, stream)))

    def detect_encoding(self) -> str:
        """Return the encoding of the head: one with a byte-order mark, UTF-8 or Windows-1252."""
        import charset_normalizer

        match = charset_normalizer.from_bytes(
            self.head + bytes(-len(self.head) % 4),  # completes a newline of 2 or 4 bytes
            cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"],
            # Numbers are too unlike prose to be scored, so a sample of one byte is.
            steps=1,
            chunk_size=1,
            threshold=10,
            preemptive_behaviour=False,
        ).best()
        if match is None:
            problem = "this is not text in UTF-8, UTF-16 or Windows-1252."
            raise Refusal(f"{problem} Name its {format_option('encoding')}.")
        return match.encoding

    def iter_utf8(self, encoding: str) -> Iterator[bytes]:
        """Yield the text as UTF-8, in chunks that may end inside a line.

        All byte-order marks are removed, since concatenated files have one each.
        """
        chunks = iter(lambda: self.stream.read(CHUNK_SIZE), b"")
        texts = codecs.iterdecode(chunks, encoding, errors="replace")
        return (text.replace("\ufeff", "").encode(errors="replace") for text in texts)


def _is_regular_file(stream: Any) -> bool:
    """Test the file's mode, since on Windows a pipe also claims to be seekable."""
    if isinstance(stream, gzip.GzipFile):
        return False
    try:
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    except OSError:
        return False


@contextmanager
def open_source(path: str) -> Iterator[Source]:
    """Open a path, or standard input for `-`, and convert I/O errors to `Refusal`."""
    try:
        with ExitStack() as stack:
            stream = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            source = Source.from_stream(stream)
            if source.head.startswith(b"\x1f\x8b"):
                source = Source.from_stream(gzip.GzipFile(fileobj=source.stream))
            yield source
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise Refusal("the gzip data are corrupt or truncated. Create the file again.") from None
    except UnicodeError:
        advice = format_option("encoding", "utf-16-le")
        raise Refusal(f"the text does not decode. Name its encoding, as in {advice}.") from None
    except FileNotFoundError:
        raise Refusal("there is no such file. Check the path.") from None
    except OSError as error:
        raise Refusal(f"cannot be read: {error.strerror or error}.") from None
