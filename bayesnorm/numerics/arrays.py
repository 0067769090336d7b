"""Array types, records of arrays, and evaluation in chunks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, cast, dataclass_transform

import numpy as np
from numpy.typing import NDArray

from bayesnorm.parallel import map_in_threads

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Texts = NDArray[np.object_]
Selection = Ints | Mask | slice | list[int]
_Result = TypeVar("_Result")

# Each distinct parameter tuple may expand into 10⁵ quadrature nodes.
_DISTINCT_CHUNK_SIZE = 128


@dataclass_transform(eq_default=False, frozen_default=True)
def array_dataclass(cls: type[_Result]) -> type[_Result]:
    """Make a frozen dataclass that compares by identity, because `==` on arrays gives no bool.

    It has no generated `repr`, which would print every array and cost start-up time.
    """
    return dataclass(frozen=True, eq=False, repr=False)(cls)


@array_dataclass
class ColumnarRecord:
    """A record of equally long arrays or records, which are indexed and concatenated together.

    `shared_fields` names those that all rows share, which indexing leaves whole. The first field
    is never one of them.
    """

    shared_fields: ClassVar[tuple[str, ...]] = ()

    if TYPE_CHECKING:  # A dataclass has the names of its fields here, far faster than in `fields`.
        __match_args__: ClassVar[tuple[str, ...]]

    def __len__(self) -> int:
        return len(getattr(self, self.__match_args__[0]))

    def __getitem__(self, rows: Selection) -> Self:
        fields = (
            getattr(self, name) if name in self.shared_fields else getattr(self, name)[rows]
            for name in self.__match_args__
        )
        return type(self)(*fields)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        def join_field(name: str) -> Any:
            columns = [getattr(part, name) for part in parts]
            if isinstance(columns[0], ColumnarRecord):
                return columns[0].concatenate(columns)
            return np.concatenate(columns)

        return cls(*map(join_field, cls.__match_args__))


@array_dataclass
class Segments(ColumnarRecord):
    """A partition of an array into consecutive slices. Reductions need non-empty segments."""

    starts: Ints
    lengths: Ints

    @classmethod
    def from_lengths(cls, lengths: Ints) -> Self:
        return cls(np.cumsum(lengths) - lengths, lengths)

    @classmethod
    def from_rows(cls, row: Ints, row_count: int = 0) -> Self:
        """Make one segment for each row, from the entries' sorted row indices."""
        return cls.from_lengths(np.bincount(row, minlength=row_count))

    @classmethod
    def from_keys(cls, row: Ints, key: Floats) -> Self:
        """Make one segment for each run of consecutive entries with equal `row` and `key`."""
        is_start = np.ones(len(row), dtype=bool)
        is_start[1:] = (row[1:] != row[:-1]) | (key[1:] != key[:-1])
        starts = np.flatnonzero(is_start)
        return cls(starts, np.diff(starts, append=len(row)))

    @property
    def last_indices(self) -> Ints:
        """The index of each segment's last entry."""
        return self.starts + self.lengths - 1

    def sum(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts)

    def min(self, values: Floats) -> Floats:
        return np.minimum.reduceat(values, self.starts)

    def max(self, values: Floats) -> Floats:
        return np.maximum.reduceat(values, self.starts)

    def broadcast(self, per_segment: NDArray[Any]) -> NDArray[Any]:
        """Expand one value for each segment so that it broadcasts against the entries."""
        return per_segment if len(per_segment) == 1 else np.repeat(per_segment, self.lengths)

    def get_entry_indices(self, segments: Ints) -> tuple[Ints, Ints]:
        """Return (index into `segments`, index into the full array) for each of their entries."""
        selected = Segments.from_lengths(self.lengths[segments])
        segment_indices = np.repeat(np.arange(len(segments)), selected.lengths)
        return segment_indices, np.arange(len(segment_indices)) + (
            self.starts[segments] - selected.starts
        )[segment_indices]

    def find_first(self, values: Floats, targets: Floats) -> Ints:
        """Return each segment's first index where `values` equals its target; if NaN, its start."""
        is_match = values == self.broadcast(targets)
        is_match[self.starts] |= np.isnan(targets)
        matches = np.flatnonzero(is_match)
        return matches[np.searchsorted(matches, self.starts)]


def argsort_codes(codes: Ints, count: int) -> Ints:
    """Argsort integers below `count` stably. numpy radix-sorts 8- and 16-bit keys, much faster."""
    return np.argsort(codes.astype(np.min_scalar_type(count - 1)), kind="stable")


def argsort_within_rows(row: Ints, value: Floats) -> Ints:
    """Argsort by `row` and then by `value`, several times as fast as `np.lexsort`."""
    order = np.argsort(value)
    return order[np.argsort(row[order], kind="stable")]


def make_sort_keys(row: Ints, value: Floats) -> Floats:
    """Return keys that order by `row` and then by `value`, as numpy orders complex numbers.

    `np.searchsorted` has no form for two keys, and `np.lexsort` is slow on nearly sorted input.
    """
    return row + 1j * value


def make_texts(items: Sequence[str | None]) -> Texts:
    return np.array(items, dtype=object)


def map_chunks(
    function: Callable[..., _Result],
    *arguments: Any,
    size: int = 2048,
    min_size: int | None = None,
    threaded: bool = False,
) -> _Result:
    """Evaluate `function(*arguments)` in chunks, to bound the memory.

    Parameters
    ----------
    function
        Takes a chunk of each broadcast and flattened argument. Returns a `ColumnarRecord`, or an
        array with the chunk on its last axis; that axis is reshaped to the arguments' shape.
    size
        The largest chunk.
    min_size
        If given, chunks shrink towards this size until there are 6, so that all threads have work.
    threaded
        Whether to evaluate the chunks on threads.
    """
    shape = np.broadcast(*arguments).shape
    columns = [np.broadcast_to(argument, shape).ravel() for argument in arguments]
    count = len(columns[0])
    size = min(max(count // 6 + 1, min_size or size), size)

    def evaluate_chunk(start: int) -> Any:
        return function(*(column[start : start + size] for column in columns))

    starts = range(0, max(count, 1), size)
    chunks = list((map_in_threads if threaded else map)(evaluate_chunk, starts))
    if isinstance(chunks[0], ColumnarRecord):
        return cast(_Result, chunks[0].concatenate(chunks))
    return cast(_Result, np.concatenate(chunks, axis=-1).reshape(chunks[0].shape[:-1] + shape))


def map_distinct(function: Callable[..., Floats], *parameters: Floats | float) -> Floats:
    """Evaluate `function(*parameters)` once for each distinct tuple of parameters.

    Most expensive quantities depend only on the sample size, which many groups share.
    """
    shape = np.broadcast(*parameters).shape
    table = np.array(np.broadcast_arrays(*parameters)).reshape(len(parameters), -1)
    if table.shape[1] == 1:
        result = function(*table)
        return result.reshape(result.shape[:-1] + shape)
    first, inverse = find_distinct(table)
    results = map_chunks(function, *table[:, first], size=_DISTINCT_CHUNK_SIZE)
    return results[..., inverse.reshape(shape)]


def find_distinct(table: Floats) -> tuple[Ints, Ints]:
    """Return one index of each distinct column, and each column's index into those."""
    order = np.lexsort(table[::-1])
    table = table[:, order]
    is_first = np.ones(len(order), dtype=bool)
    is_first[1:] = (table[:, 1:] != table[:, :-1]).any(axis=0)
    inverse = np.empty_like(order)
    inverse[order] = np.cumsum(is_first) - 1
    return order[is_first], inverse
