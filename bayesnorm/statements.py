"""Statements such as '100 < y_new < 130'. They are parsed, and never run as code."""

import math
import re
from dataclasses import dataclass
from decimal import Context, Decimal

from bayesnorm.bounds import UNIT_PATTERN, Bound
from bayesnorm.errors import quote_text, suggest_match
from bayesnorm.quantities import QUANTITIES, Quantity
from bayesnorm.units import get_conversion_factor

_BOUND = re.compile(
    rf"([+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{{1,4}})?)\s*({UNIT_PATTERN})?"
)
_PROPORTION_EXPONENTS = {"%": -2, "ppm": -6}
_OPERATORS = str.maketrans({"≤": "<=", "≥": ">=", "−": "-"})
_SYMBOLS = str.maketrans({"μ": "mu", "µ": "mu", "σ": "sigma", "ρ": "rho", "τ": "tau", "²": "2"})


@dataclass(frozen=True)
class Statement:
    """lower < quantity < upper, where either bound may be absent."""

    text: str
    quantity: str
    lower: Bound | None
    upper: Bound | None

    @property
    def traits(self) -> Quantity:
        """The quantity's row of the table."""
        return QUANTITIES[self.quantity]

    @property
    def bounds(self) -> list[Bound]:
        """The bounds that are present."""
        return [bound for bound in (self.lower, self.upper) if bound is not None]


def parse_statement(text: str) -> Statement:
    """Parse one or two comparisons of a quantity with a number. Raises ValueError."""
    tokens = [token.strip() for token in re.split(r"([<>]=?)", text.translate(_OPERATORS))]
    directions = {operator[0] for operator in tokens[1::2]}
    if directions == {">"}:
        tokens.reverse()
    names = [index for index in range(0, len(tokens), 2) if not _BOUND.fullmatch(tokens[index])]
    if len(directions) != 1 or names not in ([0], [2]) or len(tokens) > names[0] + 3:
        raise ValueError(
            f"{quote_text(text)} is not a statement. Write it like 'mu > 110' or "
            "'100 < y_new < 130', in quotes."
        )
    [index] = names
    quantity = _parse_quantity(tokens[index])
    lower = _parse_bound(tokens[0], tokens[1], quantity) if index else None
    upper = _parse_bound(tokens[-1], tokens[-2], quantity) if index < len(tokens) - 1 else None
    statement = Statement(text.strip(), quantity, lower, upper)
    if any(math.isinf(bound.value) for bound in statement.bounds):
        raise ValueError(f"{quote_text(text)} has a bound too large for a floating-point number.")
    if lower is not None and upper is not None:
        _validate_interval(lower, upper, text)
    return statement


def _parse_quantity(text: str) -> str:
    name = text.lower().translate(_SYMBOLS)
    if name not in QUANTITIES:
        raise ValueError(
            f"{quote_text(name)} is not a quantity.{suggest_match(name, QUANTITIES)} "
            f"The quantities are {', '.join(QUANTITIES)}."
        )
    return name


def _parse_bound(text: str, operator: str, quantity: str) -> Bound:
    [(number, unit)] = _BOUND.findall(text)
    is_inclusive = operator.endswith("=")
    traits, exponent = QUANTITIES[quantity], _PROPORTION_EXPONENTS.get(unit.lower())
    if traits.unit in ("proportion", "probability") and exponent:
        return Bound(Decimal(number).scaleb(exponent, Context()), "", is_inclusive)
    if traits.unit == "probability" and (unit or Decimal(number) >= 1):
        raise ValueError(f"{quantity} is a proportion, below 1. Write {number}% or {number} ppm.")
    if unit and not traits.takes_unit:
        alternative = ", or put the bound on sigma" if traits.unit == "variance" else ""
        raise ValueError(
            f"{quantity} takes no unit, but got {quote_text(unit)}. Give a plain "
            f"number{alternative}."
        )
    return Bound(Decimal(number), unit, is_inclusive)


def _validate_interval(lower: Bound, upper: Bound, text: str) -> None:
    unit = lower.unit or upper.unit
    if unit and any(bound.value and not bound.unit for bound in (lower, upper)):
        raise ValueError(
            f"{quote_text(text)} has a unit on one bound only. Give each bound its unit."
        )
    if get_conversion_factor(upper.unit or unit, unit) is None:
        raise ValueError(f"the units of the two bounds of {quote_text(text)} do not convert.")
    if lower.convert_to(unit) >= upper.convert_to(unit):
        raise ValueError(f"{quote_text(text)} cannot hold: its lower bound is not below its upper.")
