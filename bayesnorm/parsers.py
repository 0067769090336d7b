"""An option's text becomes its value, for flags, config and keywords. Each raises ValueError."""

import codecs
import math
import re
from collections.abc import Callable
from decimal import Context, Decimal

from bayesnorm.bounds import UNIT_PATTERN, Bound
from bayesnorm.errors import quote_text, suggest_match
from bayesnorm.units import is_unit

_DECIMAL = re.compile(r"[+-]?(\d+(_\d{3})*(\.\d*)?|\.\d+)([eE][+-]?\d{1,4})?", re.ASCII)
_DELIMITER_NAMES = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "pipe": "|",
    "space": " ",
    "none": "",
}


def parse_decimal(text: str) -> Decimal:
    """Return a finite number, with every digit that was typed."""
    normalized = text.strip().replace("−", "-")
    if not _DECIMAL.fullmatch(normalized) or math.isinf(float(normalized)):
        raise ValueError(f"{quote_text(text)} is not a finite number such as 2.5 or 1e-3.")
    return Decimal(normalized)


def make_number_parser(minimum: float, maximum: float = math.inf) -> Callable[[str], float]:
    """Return a parser of floats from `minimum` to `maximum`."""

    def parse_number(text: str) -> float:
        value = float(parse_decimal(text))
        if minimum <= value <= maximum:
            return value
        if math.isinf(maximum):
            raise ValueError(f"it must be at least {minimum:g}, not {text}.")
        raise ValueError(f"it must be from {minimum:g} to {maximum:g}, not {text}.")

    return parse_number


def make_integer_parser(minimum: int, maximum: int) -> Callable[[str], int]:
    """Return a parser of integers from `minimum` to `maximum`."""

    def parse_integer(text: str) -> int:
        value = parse_decimal(text)
        if not minimum <= value <= maximum or value != int(value):
            raise ValueError(f"it must be an integer from {minimum:,} to {maximum:,}, not {text}.")
        return int(value)

    return parse_integer


def make_choice_parser(*choices: str) -> Callable[[str], str]:
    """Return a parser that accepts `choices`, in any case."""

    def parse_choice(text: str) -> str:
        if text.lower() not in choices:
            hint = suggest_match(text, choices)
            raise ValueError(f"{quote_text(text)} is not one of {', '.join(choices)}.{hint}")
        return text.lower()

    return parse_choice


def parse_limit(text: str) -> Bound | str:
    """Return a number, optionally with a known unit. The reader resolves any other text.

    The sum or difference of two numbers in one unit is evaluated.
    """
    if expression := re.fullmatch(r"(\S+(?: \S+)?) ([-+−]) (\S+(?: \S+)?)", text.strip()):
        first, second = parse_limit(expression[1]), parse_limit(expression[3])
        if isinstance(first, Bound) and isinstance(second, Bound) and first.unit == second.unit:
            operation = Context(prec=60).add if expression[2] == "+" else Context(prec=60).subtract
            return Bound(operation(first.value, second.value), first.unit)
    bound = parse_quantity(text)
    return bound if bound and (not bound.unit or is_unit(bound.unit)) else text


def parse_quantity(text: str) -> Bound | None:
    """Return a number with an optional unit, known or not; None for any other text."""
    unit_pattern = rf"{UNIT_PATTERN}(?:[ ·]{UNIT_PATTERN})?"
    pattern = rf"(?P<number>{_DECIMAL.pattern})\s*(?P<unit>{unit_pattern})?"
    match = re.fullmatch(pattern, text.strip().replace("−", "-"))
    return Bound(parse_decimal(match["number"]), match["unit"] or "") if match else None


def parse_margin(text: str) -> Bound:
    """Return a positive number, optionally with a known unit."""
    margin = parse_limit(text)
    if not isinstance(margin, Bound) or not float(margin.value) > 0:
        raise ValueError(f"it must be a positive number, like 0.5 or '2 ms', not {text}.")
    return margin


def parse_probability(text: str) -> float:
    """Return a probability strictly between 0 and 1, which may be written as a percentage."""
    number = parse_decimal(text.removesuffix("%"))
    value = float(number.scaleb(-2, Context()) if text.endswith("%") else number)
    if not 0 < value < 1:
        raise ValueError(f"it must lie between 0 and 1, like 0.95, not {text}.")
    return value


def parse_boolean(text: str) -> bool:
    """Return the value of true, yes or on, or of false, no or off."""
    parse_choice = make_choice_parser("true", "false", "yes", "no", "on", "off")
    return parse_choice(text) in ("true", "yes", "on")


def parse_path(text: str) -> str:
    """Return a path that the operating system can accept."""
    if not text or "\0" in text:
        raise ValueError(f"{quote_text(text)} is not a path.")
    return text


def parse_delimiter(text: str) -> str:
    """Return a field separator, given as itself or by name; empty for none."""
    value = _DELIMITER_NAMES.get(text.lower(), text)
    if len(value) > 1 or not value.isascii() or value.isalnum() or value in (*'"\r\n\0',):
        raise ValueError(
            f"it must be one punctuation mark, or tab, space or none, not {quote_text(text)}."
        )
    return value


def parse_decimal_mark(text: str) -> str:
    """Return '.' or ',', given as itself or by name."""
    value = {"point": ".", "dot": ".", "comma": ","}.get(text.lower(), text)
    if value not in (".", ","):
        raise ValueError(f"it must be . or , (or point or comma), not {quote_text(text)}.")
    return value


def parse_encoding(text: str) -> str:
    """Return the name of a text encoding."""
    try:
        "".join(codecs.iterdecode(["1".encode(text)], text, "replace"))
    except (LookupError, ValueError):
        raise ValueError(
            f"{quote_text(text)} is not an encoding such as utf-8 or cp1252."
        ) from None
    return text
