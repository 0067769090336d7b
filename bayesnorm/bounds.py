"""A statement's bound or a spec limit: a number with an optional unit."""

from dataclasses import dataclass
from decimal import Context, Decimal
from fractions import Fraction

from bayesnorm.errors import Refusal, quote_text
from bayesnorm.units import convert_temperature, get_conversion_factor

UNIT_PATTERN = r"(?:[^\W\d_]|[%‰°$€£¥/])+[23]?"


@dataclass(frozen=True)
class Bound:
    value: Decimal
    unit: str = ""  # empty for a bare number, which is in the data's unit
    is_inclusive: bool = False  # written with <= or >=

    def __str__(self) -> str:
        return f"{self.value:g} {self.unit}".rstrip()

    def convert_to(self, data_unit: str | None, is_spec_limit: bool = False) -> Decimal:
        """The value in `data_unit`, to 40 digits. Raises Refusal if there is no conversion.

        A spec limit is never a difference, and so also converts between temperature scales.
        """
        if not self.unit:
            return self.value
        if not data_unit:
            raise Refusal(
                f"{quote_text(str(self))} has a unit, but the data have none. Remove the unit, or "
                f"state the data's unit in the column heading, as in 'y ({self.unit})'."
            )
        context = Context(prec=40)
        ratio = get_conversion_factor(self.unit, data_unit)
        if ratio is None and is_spec_limit:
            temperature = convert_temperature(Fraction(self.value), self.unit, data_unit)
            if temperature is not None:
                return context.divide(temperature.numerator, temperature.denominator)
        if ratio is None:
            raise Refusal(
                f"{quote_text(str(self))} cannot be converted to the data's unit,"
                f" {quote_text(data_unit)}. Give it in that unit, or analyse the groups of each"
                " unit separately."
            )
        return context.divide(context.multiply(self.value, ratio.numerator), ratio.denominator)
