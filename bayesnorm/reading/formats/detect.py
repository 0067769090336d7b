"""Detect the format of a file from its first bytes. A new format needs a branch here."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

from bayesnorm.errors import LineError, Refusal, format_option
from bayesnorm.reading.formats.benchmarks import (
    GO_RESULT,
    open_benchmark_json,
    open_go_text,
)
from bayesnorm.reading.formats.delimited import DelimitedReader, open_delimited
from bayesnorm.reading.formats.json import open_json_lines, open_json_list
from bayesnorm.reading.formats.source import CHUNK_SIZE, open_source
from bayesnorm.reading.options import ReadOptions
from bayesnorm.reading.table import TableReader
from bayesnorm.reading.text.blocks import iter_blocks

_MAX_DOCUMENT_SIZE = 100 << 20
_PARQUET_SIGNATURES = (b"PAR1\x15", b"PAR1\x19")
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# A plain table whose labels start with "Benchmark" has none of these.
_GO_MARKER = re.compile(rb"/op|goos: |Benchmark\S{0,200}-\d+\s")
_JSON_START = re.compile(
    rb'\s*(?:\{\s*"|\[\s*(?:[\[{]|(?:"[^"]*"|null|NaN|[-+.\deE]+)\s*(?:,|\]\s*$)))'
)


@contextmanager
def open_file(
    path: str,
    options: ReadOptions,
    is_directory_part: bool = False,
    first_part: TableReader | None = None,
) -> Iterator[TableReader]:
    """Open one file. A library that only one format needs is imported when that format is met.

    Parameters
    ----------
    is_directory_part
        Whether the file is a part of a directory.
    first_part
        That directory's first part, whose inferences are reused.
    """
    with open_source(path) as source:
        if source.head.startswith(_PARQUET_SIGNATURES):
            from bayesnorm.reading.formats.parquet import open_parquet

            with open_parquet(source.stream, read_sample=first_part is None) as reader:
                yield reader
        elif source.head.startswith(_WORKBOOK_SIGNATURES):
            from bayesnorm.reading.formats.workbook import open_workbook

            yield open_workbook(source.stream, options)
        elif isinstance(first_part, DelimitedReader):
            blocks = iter_blocks(source.iter_utf8(str(first_part.options.encoding)))
            yield open_delimited(blocks, first_part.options, first_part)
        else:
            encoding = options.encoding or source.detect_encoding()
            chunks = source.iter_utf8(encoding)
            text = _open_text(chunks, replace(options, encoding=encoding), is_directory_part)
            if not options.encoding and not encoding.startswith("utf"):
                advice = f"If labels look wrong, name the {format_option('encoding')}."
                note = f"it is not UTF-8, so its encoding was guessed as {encoding}. {advice}"
                schema = replace(text.schema, notes=[note], guessed_encoding=encoding)
                text = replace(text, schema=schema)  # type: ignore[type-var]
            yield text


def _open_text(
    chunks: Iterator[bytes], options: ReadOptions, is_directory_part: bool
) -> TableReader:
    head = next(chunks, b"")
    chunks = chain([head], chunks)
    if _JSON_START.match(head):
        return _open_json(head, chunks, options, is_directory_part)
    if _GO_MARKER.search(head) and GO_RESULT.search(head.decode(errors="replace")):
        return open_go_text(_read_document(chunks).decode(errors="replace").splitlines())
    return open_delimited(iter_blocks(chunks), options)


def _read_document(chunks: Iterable[bytes]) -> bytes:
    content = bytearray()
    for chunk in chunks:
        content += chunk
        if len(content) > _MAX_DOCUMENT_SIZE:
            limit = f"{_MAX_DOCUMENT_SIZE >> 20} MB"
            raise Refusal(
                f"the file exceeds this format's size limit of {limit}. Use JSON Lines or CSV."
            )
    return bytes(content)


def _split_document(content: bytes) -> Iterator[bytes]:
    return (content[start : start + CHUNK_SIZE] for start in range(0, len(content), CHUNK_SIZE))


def _open_json(
    head: bytes, chunks: Iterator[bytes], options: ReadOptions, is_directory_part: bool
) -> TableReader:
    first_line, _, rest = head.strip().partition(b"\n")
    if rest and _is_valid_json(first_line):
        return open_json_lines(iter_blocks(chunks), options)
    content = _read_document(chunks)
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        if not rest and b'"' not in first_line:  # a list as Python prints it, or as it is typed
            return open_delimited(iter_blocks(_split_document(content)), options)
        if getattr(error, "msg", "") == "Extra data":  # a first line longer than the head
            return open_json_lines(iter_blocks(_split_document(content)), options)
        problem = f"the JSON is invalid or truncated ({getattr(error, 'msg', error)})."
        raise LineError(getattr(error, "lineno", 1), f"{problem} Export it again.") from None
    if isinstance(document, list):
        return open_json_list(document)
    if reader := open_benchmark_json(document):
        return reader
    if is_directory_part:  # JSON Lines with one record
        return open_json_list([document])
    raise Refusal(
        "this JSON is not a list, JSON Lines, or the complete output of hyperfine, Google "
        "Benchmark or pytest-benchmark. To draw a saved summary.json, use 'bayesnorm plot'."
    )


def _is_valid_json(content: bytes) -> bool:
    try:
        json.loads(content)
    except (ValueError, RecursionError):
        return False
    return True
