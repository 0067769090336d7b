"""Row conditions such as 'species = Adelie' or 'year >= 2008'. They are never run as code."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesnorm.errors import BadUsage, format_option, quote_text
from bayesnorm.numerics.arrays import Floats, Mask
from bayesnorm.reading import arrow

_CONDITION = re.compile(
    r"""\s*(?P<name>"[^"]+"|'[^']+'|`[^`]+`|[^<>=!≤≥≠]+?)"""
    r"\s*(?P<operator>[<>!=]=|<>|[<>=≤≥≠])\s*(?P<value>.*?)\s*",
    re.DOTALL,
)
# Narrower than `grammar.VALUE`, so that 007, 1,234 and 5A in a condition are labels.
_NUMBER = re.compile(r"[-+]?(?!0\d)(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
_CONJUNCTION = re.compile(r"(\s(and|or)\s|[&|]).*[<>=≤≥≠]", re.IGNORECASE)
_COMPARISONS: dict[str, np.ufunc] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "=": np.equal,
    "!=": np.not_equal,
}
_OPERATOR_ALIASES = {"≤": "<=", "≥": ">=", "≠": "!=", "==": "=", "<>": "!="}


@dataclass(frozen=True)
class Condition:
    """A comparison of the column `name` with a label or a number."""

    text: str
    name: str
    operator: str
    label: str
    number: float | None  # None for text, such as 007 or anything in quotes

    @property
    def is_ordering(self) -> bool:
        return self.operator not in ("=", "!=")

    def test_numbers(self, values: Floats) -> Mask:
        """Return where the condition holds. NaN satisfies only `!=`."""
        return np.asarray(_COMPARISONS[self.operator](values, self.number))

    def test_labels(self, labels: pa.Array) -> Mask:
        """Return where the condition holds. Booleans match in any case, and 1 matches 1,0."""
        if self.number is not None:
            texts = (text.replace(",", ".") for text in arrow.to_strings(labels))
            values = [float(text) if _NUMBER.fullmatch(text) else np.nan for text in texts]
            return self.test_numbers(np.array(values))
        spellings = [self.label]
        if self.label.lower() in ("true", "false"):
            spellings = [self.label.lower(), self.label.title(), self.label.upper()]
        is_equal = arrow.to_mask(pc.is_in(labels, arrow.from_strings(spellings)))
        return is_equal if self.operator == "=" else ~is_equal


def parse_condition(text: str, option_name: str = "where") -> Condition:
    """Parse the value of the option `option_name`, or raise `BadUsage`."""
    flag = format_option(option_name)
    subject = f"{flag}: {quote_text(text)}"
    match = _CONDITION.fullmatch(text[:2000])
    if not match or not match["name"].strip():
        raise BadUsage(f"{subject} is not a condition like 'site = north' or 'year > 2008'.")
    value = match["value"]
    if _strip_quotes(value) == value and _CONJUNCTION.search(value):
        raise BadUsage(f"{subject} is several conditions. Give each its own {flag}.")
    ascii_value = value.replace("−", "-")
    condition = Condition(
        text=text,
        name=_strip_quotes(match["name"]),
        operator=_OPERATOR_ALIASES.get(match["operator"], match["operator"]),
        label=unicodedata.normalize("NFC", _strip_quotes(value)),
        number=float(ascii_value) if _NUMBER.fullmatch(ascii_value) else None,
    )
    if condition.number is None and condition.is_ordering:
        raise BadUsage(f"{subject} needs a plain number, such as 2.5, after {condition.operator}.")
    return condition


def _strip_quotes(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'`" else text
