"""Conversions between Arrow arrays, numpy arrays and bytes.

Arrow's conversions import pandas wherever it is installed, which takes longer than a typical
summary, so these functions work on the buffers.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bayesnorm.numerics.arrays import Floats, Ints, Mask

_VALIDITY_BUFFER = 0
_VALUES_BUFFER = 1


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """Return a view of an integer or float array. The value under a null is arbitrary."""
    kind = "f" if pa.types.is_floating(array.type) else "u" if str(array.type)[0] == "u" else "i"
    data = np.frombuffer(array.buffers()[_VALUES_BUFFER] or b"", f"{kind}{array.type.byte_width}")
    return data[array.offset : array.offset + len(array)]


def to_floats(array: pa.Array) -> Floats:
    """Cast to float64, with NaN for nulls."""
    values = to_numpy(array.cast(pa.float64(), safe=False))
    return np.where(is_valid(array), values, np.nan) if array.null_count else values


def to_mask(array: pa.Array) -> Mask:
    """Convert a boolean array, with False for nulls."""
    return _unpack_bits(array, _VALUES_BUFFER) & is_valid(array)


def is_valid(array: pa.Array) -> Mask:
    """Return where the array is not null."""
    if array.null_count:
        return _unpack_bits(array, _VALIDITY_BUFFER)
    return np.ones(len(array), dtype=bool)


def _unpack_bits(array: pa.Array, buffer_index: int) -> Mask:
    packed = np.frombuffer(array.buffers()[buffer_index] or b"", np.uint8)
    bits = np.unpackbits(packed, count=array.offset + len(array), bitorder="little")
    return bits[array.offset :].view(bool)


def take_rows(array: pa.Array, rows: Ints | Mask) -> pa.Array:
    """Select rows by index or by mask."""
    indices = np.flatnonzero(rows) if rows.dtype == bool else np.ascontiguousarray(rows, np.int64)
    buffers = [None, pa.py_buffer(indices)]
    return array.take(pa.Array.from_buffers(pa.int64(), len(indices), buffers))


def split_bytes(data: bytes, ends: Ints) -> pa.Array:
    """Return the strings that end at the offsets `ends` in `data`, without a copy."""
    offsets = np.concatenate([[0], ends]).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(ends), buffers)


def from_strings(texts: Sequence[str]) -> pa.Array:
    """Build a string array."""
    encoded = [text.encode(errors="replace") for text in texts]
    return split_bytes(b"".join(encoded), np.cumsum(list(map(len, encoded)), dtype=int))


def to_strings(texts: pa.Array) -> list[str]:
    """Decode a string array without nulls, replacing invalid UTF-8."""
    return [text.decode(errors="replace") for text in texts.cast(pa.binary()).to_pylist()]


def from_floats(values: Floats) -> pa.Array:
    """Build a float64 array."""
    data = pa.py_buffer(np.ascontiguousarray(values, float))
    return pa.Array.from_buffers(pa.float64(), len(values), [None, data])


def set_nulls(texts: pa.Array, is_null: Mask) -> pa.Array:
    """Return the strings with additional nulls."""
    validity = np.concatenate([np.zeros(texts.offset, dtype=bool), ~is_null & is_valid(texts)])
    buffers = [pa.py_buffer(np.packbits(validity, bitorder="little")), *texts.buffers()[1:]]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers, offset=texts.offset)


def match_regex(texts: pa.Array, pattern: str) -> Mask:
    """Return where a string contains a match of the RE2 `pattern`."""
    return to_mask(pc.match_substring_regex(texts, pattern))


def _get_offsets(texts: pa.Array) -> Ints:
    offsets = np.frombuffer(texts.buffers()[1] or bytes(4), np.int32)
    return offsets[texts.offset : texts.offset + len(texts) + 1]


def get_lengths(texts: pa.Array) -> Ints:
    """Return each string's length in bytes."""
    return np.diff(_get_offsets(texts))


def get_bytes(texts: pa.Array) -> bytes:
    """Return the concatenation of all the strings."""
    start, end = _get_offsets(texts)[[0, -1]].tolist()
    return bytes(texts.buffers()[2][start:end].to_pybytes()) if end > start else b""


def find_nondigit_endings(texts: pa.Array) -> Ints:
    """Return the indices of the strings that do not end in a digit."""
    if not (data := texts.buffers()[2]):
        return np.arange(len(texts))
    offsets = _get_offsets(texts)
    last_bytes = np.frombuffer(data, np.uint8).take(offsets[1:] - 1, mode="clip")
    return np.flatnonzero((last_bytes - ord("0") > 9) | (offsets[1:] == offsets[:-1]))


def translate_bytes(texts: pa.Array, table: bytes) -> pa.Array:
    """Apply `bytes.translate` to each string."""
    offsets = _get_offsets(texts)
    translated = split_bytes(get_bytes(texts).translate(table), offsets[1:] - offsets[0])
    return set_nulls(translated, ~is_valid(texts)) if texts.null_count else translated


def join_strings(first: pa.Array, second: pa.Array, separator: str = "") -> pa.Array:
    """Concatenate two string arrays element-wise."""
    return pc.binary_join_element_wise(first, second, from_strings([separator])[0])


def replace_rows(texts: pa.Array, is_replaced: Mask, text: str) -> pa.Array:
    """Return the strings with `text` where `is_replaced` is true."""
    choices = pa.concat_arrays([texts, from_strings([text])])
    return take_rows(choices, np.where(is_replaced, len(texts), np.arange(len(texts))))
