"""Read a Parquet file. Its rows count as lines, from 1."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import IO

import pyarrow as pa
from pyarrow import parquet

from bayesnorm.errors import Refusal
from bayesnorm.parallel import map_in_threads
from bayesnorm.reading.formats.columnar import (
    BATCH_ROW_COUNT,
    ArrowTask,
    create_column,
    needs_sample,
)
from bayesnorm.reading.table import (
    LEADING_ROW_COUNT,
    SAMPLE_ROW_COUNT,
    TRAILING_ROW_COUNT,
    ReadTask,
    Schema,
    TableReader,
    guard_temporary_disk,
)

_COPY_SIZE = 1 << 20
# Up to five such row groups are in memory. The first and the last have more columns, and never are.
_MAX_PREFETCHED_CELL_COUNT = 1 << 20
# Each open column has a read buffer, so a wide file is sampled a few columns at a time.
_SAMPLE_COLUMN_COUNT = 64


@dataclass(frozen=True)
class _ParquetReader(TableReader):
    """`leaf_indices` maps the index of each column that is not nested to its index in the file."""

    schema: Schema
    file: parquet.ParquetFile
    leaf_indices: dict[int, int]

    def iter_tasks(self, required: Sequence[int], optional: Sequence[int]) -> Iterator[ReadTask]:
        metadata = self.file.metadata
        sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        starts = list(accumulate(sizes, initial=0))

        def decode_row_group(group: int) -> Iterator[ReadTask]:
            start, end = starts[group : group + 2]
            is_at_edge = start < LEADING_ROW_COUNT or metadata.num_rows - end < TRAILING_ROW_COUNT
            requested = {*required, *optional} if is_at_edge else set(required)
            indices = sorted(requested & self.leaf_indices.keys())
            leaves = [self.leaf_indices[index] for index in indices]
            for batch in self.file.reader.iter_batches(BATCH_ROW_COUNT, [group], leaves, False):
                arrays = dict(zip(indices, batch.columns, strict=True))
                yield ArrowTask(
                    arrays, self.schema.columns, range(start + 1, start + 1 + len(batch))
                )
                start += len(batch)

        def prefetch_row_group(group: int) -> Iterable[ReadTask]:
            """Decode a small row group on this thread. A large one is decoded as it is used."""
            tasks = decode_row_group(group)
            is_small = sizes[group] * len(required) <= _MAX_PREFETCHED_CELL_COUNT
            return list(tasks) if is_small and 0 < group < len(sizes) - 1 else tasks

        return chain.from_iterable(map_in_threads(prefetch_row_group, range(len(sizes))))


@contextmanager
def open_parquet(stream: IO[bytes], read_sample: bool = True) -> Iterator[TableReader]:
    """Open a Parquet file. Only the first part of a directory needs `read_sample`."""
    with ExitStack() as stack:
        if not stream.seekable():  # The metadata are at the end of the file.
            stream = _copy_to_disk(stream, stack)
        try:
            metadata = parquet.read_metadata(stream)
            file = parquet.ParquetFile(
                stream,
                metadata=metadata,
                read_dictionary=_find_label_columns(metadata),
                buffer_size=1 << 18,
                pre_buffer=False,
                page_checksum_verification=True,
            )
            _require_single_file(file.metadata, stream)
            yield _create_reader(file, read_sample)
        except (pa.ArrowException, OSError) as error:
            reason = str(error).partition("\n")[0].rstrip(". ")
            raise Refusal(f"this Parquet file is damaged or cannot be read: {reason}.") from None


def _find_label_columns(metadata: parquet.FileMetaData) -> list[int]:
    """Return the columns that are stored in few bytes a row, as text with a small dictionary is."""
    if not metadata.num_row_groups:
        return []
    columns = map(metadata.row_group(0).column, range(metadata.num_columns))
    return [
        index
        for index, column in enumerate(columns)
        if column.total_uncompressed_size < 2 * column.num_values
    ]


def _copy_to_disk(stream: IO[bytes], stack: ExitStack) -> IO[bytes]:
    with guard_temporary_disk():
        copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    while chunk := stream.read(_COPY_SIZE):
        with guard_temporary_disk():
            copy.write(chunk)
            copy.flush()
    return copy


def _require_single_file(metadata: parquet.FileMetaData, stream: IO[bytes]) -> None:
    """Refuse concatenated files, in which the last metadata would describe the first file."""
    end = 0
    if metadata.num_row_groups and metadata.num_columns:
        group = metadata.row_group(metadata.num_row_groups - 1)
        column = group.column(metadata.num_columns - 1)
        end = (
            column.dictionary_page_offset or column.data_page_offset
        ) + column.total_compressed_size
    stream.seek(end)
    junction = b"PAR1PAR1"
    overlap = b""
    while chunk := stream.read(_COPY_SIZE):
        if junction in overlap + chunk:
            raise Refusal("this is several Parquet files, joined. Put them in a directory instead.")
        overlap = chunk[-len(junction) :]


def _count_leaves(data_type: pa.DataType) -> int:
    data_type = getattr(data_type, "storage_type", data_type)
    return sum(_count_leaves(data_type.field(i).type) for i in range(data_type.num_fields)) or 1


def _create_reader(file: parquet.ParquetFile, read_sample: bool) -> _ParquetReader:
    arrow_schema = file.schema_arrow
    types = arrow_schema.types
    starts = list(accumulate(map(_count_leaves, types), initial=0))
    leaf_indices = {
        index: starts[index]
        for index, data_type in enumerate(types)
        if not pa.types.is_nested(getattr(data_type, "storage_type", data_type))
    }
    sampled = [index for index in leaf_indices if read_sample and needs_sample(index, types[index])]
    heads: dict[int, pa.Array] = {}
    for start in range(0, len(sampled), _SAMPLE_COLUMN_COUNT):
        indices = sampled[start : start + _SAMPLE_COLUMN_COUNT]
        leaves = [leaf_indices[index] for index in indices]
        groups = range(file.num_row_groups)
        if batch := next(file.reader.iter_batches(SAMPLE_ROW_COUNT, groups, leaves, False), None):
            heads.update(zip(indices, batch.columns, strict=True))
    columns = [
        create_column(name, types[index], heads.get(index))
        for index, name in enumerate(arrow_schema.names)
    ]
    return _ParquetReader(Schema(columns, "Parquet"), file, leaf_indices)
