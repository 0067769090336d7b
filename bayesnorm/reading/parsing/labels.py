"""Cells as labels, and tuples of labels as group keys."""

import unicodedata
from collections.abc import Sequence
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesnorm.errors import LineError, Refusal, format_option, quote_text
from bayesnorm.numerics.arrays import Ints, Mask, array_dataclass
from bayesnorm.reading import arrow
from bayesnorm.reading.parsing.cells import format_cell
from bayesnorm.reading.table import Cells, Mixed

MAX_GROUP_COUNT = 1_000_000

Key = tuple[str, ...]
# The distinct labels in order of first appearance, and each row's index into them.
EncodedLabels = tuple[pa.Array, Ints]

_WHITESPACE_TABLE = str.maketrans("\t\xa0", "  ")


def encode_labels(labels: pa.Array) -> EncodedLabels:
    """Dictionary-encode an array."""
    encoded = pc.dictionary_encode(labels)
    return encoded.dictionary, arrow.to_numpy(encoded.indices)


def format_cells(cells: Cells) -> pa.Array:
    """Format cells of any type as strings, with "" for nulls."""
    if isinstance(cells, Mixed):
        is_number = ~np.isnan(cells.numbers)
        numbers, codes = np.unique(cells.numbers[is_number], return_inverse=True)
        indices = np.arange(len(is_number))
        indices[is_number] = len(indices) + codes
        formatted = arrow.from_strings(list(map(format_cell, numbers.tolist())))
        return arrow.take_rows(pa.concat_arrays([cells.texts, formatted]), indices)
    texts = cells.cast(pa.string())
    return arrow.replace_rows(texts, ~arrow.is_valid(texts), "") if texts.null_count else texts


def encode_trimmed_cells(cells: Cells) -> EncodedLabels:
    """Dictionary-encode `cells` without padding or quotes. This never raises an error."""
    return encode_labels(pc.ascii_trim(format_cells(cells), ' \t\n"'))


def parse_labels(cells: Cells, line_numbers: Ints, is_verbatim: bool = False) -> EncodedLabels:
    """Encode cells as labels, without padding and in Unicode form NFC unless `is_verbatim`."""
    if isinstance(cells, pa.Array) and pa.types.is_integer(cells.type) and not cells.null_count:
        numbers, codes = encode_labels(cells)  # Only the distinct ones need formatting.
        return format_cells(numbers), codes
    if isinstance(cells, pa.DictionaryArray):  # Its indices are quicker to hash than its text.
        indices, codes = encode_labels(cells.indices)
        labels = format_cells(cells.dictionary.take(indices))
    else:
        labels, codes = encode_labels(format_cells(cells))
    if is_verbatim:
        return labels, codes
    trimmed = pc.ascii_trim(labels, " \t\n\0")
    data = arrow.get_bytes(trimmed)
    if not data.isascii() or b"\t" in data:
        texts = [unicodedata.normalize("NFC", text) for text in arrow.to_strings(trimmed)]
        for code, text in enumerate(texts):
            if "\ufffd" in text:
                raise LineError(
                    line_numbers[np.argmax(codes == code)],
                    f"the label {quote_text(text)} did not decode. Name the "
                    f"{format_option('encoding')}.",
                )
        trimmed = arrow.from_strings([text.translate(_WHITESPACE_TABLE).strip() for text in texts])
    merged, new_codes = encode_labels(trimmed)
    return merged, codes if len(merged) == len(labels) else new_codes[codes]


@array_dataclass
class Keys:
    """`count` tuples of labels, stored by column. Without columns, each is the empty tuple."""

    columns: Sequence[pa.Array]
    count: int

    @classmethod
    def from_labels(cls, columns: Sequence[EncodedLabels], row_count: int) -> tuple[Self, Ints]:
        """Return the distinct keys of some rows, and each row's index into them."""
        if not columns:
            return cls([], min(row_count, 1)), np.zeros(row_count, dtype=np.int8)
        labels, codes = columns[0]
        keys = cls([labels], len(labels))
        for labels, column_codes in columns[1:]:
            # One number for each pair of codes. It can overflow int32, but is exact in a float.
            pair_codes = codes * float(len(labels)) + column_codes
            pairs, codes = encode_labels(arrow.from_floats(pair_codes))
            key_indices, label_indices = np.divmod(arrow.to_numpy(pairs).astype(int), len(labels))
            keys = cls(
                [*keys[key_indices].columns, arrow.take_rows(labels, label_indices)], len(pairs)
            )
        if keys.count > MAX_GROUP_COUNT:
            raise Refusal(
                f"there are more groups than the limit of {MAX_GROUP_COUNT:,}. Check that "
                f"{format_option('by')} names a column of labels."
            )
        return keys, codes

    @classmethod
    def from_range(cls, count: int) -> Self:
        """Return the keys ("0",), ("1",), ..."""
        return cls([arrow.from_strings(list(map(str, range(count))))], count)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join sequences of keys that have the same columns."""
        columns = zip(*(part.columns for part in parts), strict=True)
        return cls(list(map(pa.concat_arrays, columns)), sum(part.count for part in parts))

    def __getitem__(self, rows: Ints | Mask) -> Self:
        count = int(rows.sum()) if rows.dtype == bool else len(rows)
        return type(self)([arrow.take_rows(column, rows) for column in self.columns], count)

    def find_distinct(self, columns: slice = slice(None)) -> tuple[Self, Ints]:
        """Return the keys that are distinct in `columns`, and each key's index into them."""
        return self.from_labels(list(map(encode_labels, self.columns[columns])), self.count)

    def to_tuples(self) -> list[Key]:
        """Convert to Python tuples."""
        labels = [column.to_pylist() for column in self.columns]
        return list(zip(*labels, strict=True)) if labels else [()] * self.count
