"""Classification of single cells, for inference and for messages.

The values that are counted come from `numbers`, which applies the same grammar to columns.
"""

import datetime
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from bayesnorm.reading.parsing import grammar
from bayesnorm.units import get_base_unit, is_unit

Cell = str | float | datetime.timedelta

_HOMOGLYPH_TABLE = str.maketrans(grammar.HOMOGLYPHS)
_POWER_OF_TEN = re.compile(grammar.POWER_OF_TEN, re.ASCII)
_MISSING = re.compile(grammar.MISSING, re.ASCII)
_VALUE = re.compile(grammar.VALUE, re.ASCII)
_CLOCK = re.compile(grammar.CLOCK, re.ASCII)
_DURATION = re.compile(grammar.DURATION, re.ASCII)
_AMBIGUOUS_MARK = re.compile(grammar.AMBIGUOUS_MARK, re.ASCII)
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[^\W\d]{3,9})[-/. ]\d\d).*|\d{4}-[01]\d"
    r"|\d\d?:\d\d.* ?[AP]M|\d\d?-[A-Z][a-z]{2}"
)
# A digit near the start, as in 3.o, l.5 or ~4. A name such as 2theta has more letters than that.
_MALFORMED = re.compile(
    r"(?!\d+([^\W\d_]{1,3} |[ _-]?)[^\W\d_]{4}|\(\d+ \w)[-+~≈='($]{0,2} ?[.,]?\d.*|=.+|#+"
    r"|[-+].\d.*|[^\W\d]{0,7}\.? ?[-+]?\d*[.,]\d+|[-+]?[lIOo]+[.,]?\d[\d.,lIOo]*"
    f"|{grammar.NON_DETECT}|{grammar.INFINITY}"
)
# A longer suffix that is not a common unit makes the cell a name, such as 2theta.
_MAX_UNKNOWN_UNIT_LENGTH = 4
# This is low, so that a column with many typos is refused at the first one and not ignored.
_MIN_NUMERIC_SHARE = 0.35


class CellKind(Enum):
    """The type of a cell or of a column."""

    EMPTY = auto()
    MISSING = auto()
    NUMBER = auto()
    QUANTITY = auto()  # a number with a unit
    CLOCK = auto()  # a time of day, or a duration with colons
    DATE = auto()
    MALFORMED = auto()  # resembles a number, but does not parse
    WORD = auto()

    __hash__ = object.__hash__  # Enum's hash is written in Python, and inference hashes many kinds.


NUMERIC_KINDS = frozenset({CellKind.NUMBER, CellKind.QUANTITY, CellKind.CLOCK})
BLANK_KINDS = frozenset({CellKind.EMPTY, CellKind.MISSING})


class ParsedCell(NamedTuple):
    """What a cell shows without its context."""

    kind: CellKind
    value: float = math.nan  # with a decimal point, if it parses with one
    unit: str = ""
    marks: str = ".,"  # the decimal marks with which it parses


def normalize_text(text: str) -> str:
    """Replace homoglyphs and powers of ten with their ASCII form, and strip padding and quotes."""
    text = text if text.isascii() else text.translate(_HOMOGLYPH_TABLE)
    return _POWER_OF_TEN.sub(_format_exponent, text).strip(grammar.PADDING)


def _format_exponent(match: re.Match[str]) -> str:
    exponent = unicodedata.normalize("NFKC", match[2] or match[3]).translate(_HOMOGLYPH_TABLE)
    return f"{match[1]}e{exponent}"


@lru_cache(maxsize=1 << 14)
def parse_cell(cell: Cell, na: tuple[str, ...] = ()) -> ParsedCell:
    """Classify a cell. `na` holds the user's codes for missing values."""
    if isinstance(cell, datetime.timedelta):
        return ParsedCell(CellKind.CLOCK, cell.total_seconds(), "s")
    if not isinstance(cell, str):
        return ParsedCell(CellKind.NUMBER, cell)
    text = normalize_text(cell)[:400]
    parsed = text and (
        _parse_numeric(text, ".") or _parse_numeric(text.translate(grammar.SWAP_MARKS), ",")
    )
    if parsed and parsed.kind is CellKind.NUMBER:
        return parsed
    if _MISSING.fullmatch(text) or text.lower() in (normalize_text(code).lower() for code in na):
        return ParsedCell(CellKind.MISSING if text else CellKind.EMPTY)
    if _DATE.fullmatch(text):
        return parsed or ParsedCell(CellKind.DATE)
    return parsed or ParsedCell(CellKind.MALFORMED if _MALFORMED.fullmatch(text) else CellKind.WORD)


def _parse_numeric(text: str, mark: str) -> ParsedCell | None:
    """Parse `text`, in which the decimal mark `mark` has been replaced by a point."""
    marks = mark if ("." in text or "," in text) and not _AMBIGUOUS_MARK.fullmatch(text) else ".,"
    if text.isascii() and text.replace(".", "", 1).isdigit():
        return ParsedCell(CellKind.NUMBER, float(text), "", marks)
    if match := _VALUE.fullmatch(text):
        unit = match["currency"] or match["unit"] or ""
        if len(unit.split("/")[0]) > _MAX_UNKNOWN_UNIT_LENGTH and not is_unit(unit):
            return None
        digits = re.sub("[, ']", "", match["digits"]).lower().replace("d", "e")
        kind = CellKind.QUANTITY if unit else CellKind.NUMBER
        return ParsedCell(kind, float((match["sign"] or "") + digits), unit, marks)
    if match := _CLOCK.fullmatch(text) or _DURATION.fullmatch(text):
        groups = zip(match.groups(0), grammar.SECONDS_PER_GROUP, strict=True)
        kind = CellKind.CLOCK if ":" in text else CellKind.QUANTITY
        return ParsedCell(kind, sum(float(amount) * size for amount, size in groups), "s", marks)
    return None


def infer_column_kind(cells: Sequence[ParsedCell]) -> CellKind:
    """Return the type of a column, given its non-blank cells."""
    counts = Counter(cell.kind for cell in cells)
    # Labels such as 1A and 1B also end in letters, but not mostly in those of one unit.
    bases = Counter(get_base_unit(cell.unit) for cell in cells if cell.kind is CellKind.QUANTITY)
    if 2 * max(bases.values(), default=0) <= counts[CellKind.QUANTITY]:
        counts[CellKind.MALFORMED] += counts.pop(CellKind.QUANTITY, 0)
    kind = max((CellKind.NUMBER, CellKind.QUANTITY, CellKind.CLOCK), key=counts.__getitem__)
    min_share = 0.5 if kind is CellKind.QUANTITY else _MIN_NUMERIC_SHARE
    if sum(counts[numeric] for numeric in NUMERIC_KINDS) > len(cells) * min_share:
        return kind
    text_kinds = (CellKind.WORD, CellKind.DATE, CellKind.MALFORMED)
    return max(text_kinds, key=counts.__getitem__) if cells else CellKind.EMPTY


def format_cell(cell: Cell) -> str:
    """Format a cell as a name or a label."""
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def get_label_pattern(label: str) -> str:
    """Return a pattern that similar labels share: S1 and S12; Ann and Bob; a and b."""
    if re.search(r"\d", label):
        return re.sub(r"\d+", "0", re.sub(r"(?<![^\W\d])[^\W\d](?=\d)", "a", label))
    return " ".join(map(_get_case_pattern, re.findall(r"[^\W\d_]+|\S", label[:100])))


def _get_case_pattern(word: str) -> str:
    if not word.isalpha():
        return word
    if len(word) == 1:
        return "a"
    return "AA" if word.isupper() else "Aa" if word[0].isupper() else "aa"
