"""Numbers stored as the sum of two floats, which gives about 32 digits.

One float stores 10000000000000.2 as 10000000000000.19921875, too coarse for an sd of 0.1. So
locations are double floats, while their differences and scales are plain floats.
"""

from decimal import Context, Decimal

import numpy as np

from bayesnorm.numerics.arrays import ColumnarRecord, Floats, Mask, array_dataclass


@array_dataclass
class DoubleFloat(ColumnarRecord):
    """high + low, where `high` is the nearest float and `low` is the remainder."""

    high: Floats
    low: Floats

    # Prevents numpy from treating `array + double_float` as an operation on an object array.
    __array_ufunc__ = None

    @classmethod
    def from_value(cls, value: "DoubleFloat | Floats | float | Decimal") -> "DoubleFloat":
        """Convert `value`; a scalar becomes an array of length 1."""
        if isinstance(value, DoubleFloat):
            return value
        high = np.atleast_1d(np.asarray(value, dtype=float))
        if isinstance(value, Decimal):
            return cls(high, np.array([float(Context().subtract(value, Decimal(high[0])))]))
        return cls(high, np.zeros(high.shape))

    @classmethod
    def from_sum(cls, a: Floats, b: Floats) -> "DoubleFloat":
        """Return a + b exactly (Knuth's two-sum)."""
        high = a + b
        b_part = high - a
        low = (a - (high - b_part)) + (b - b_part)
        return cls(high, np.where(np.isfinite(high), low, 0.0))

    @classmethod
    def from_product(cls, a: Floats, b: Floats) -> "DoubleFloat":
        """Return a·b exactly (Dekker's two-product), for factors below 10³⁰⁰."""
        a_high, a_low = _split_mantissa(a)
        b_high, b_low = _split_mantissa(b)
        high = a * b
        low = ((a_high * b_high - high) + a_high * b_low + a_low * b_high) + a_low * b_low
        return cls(high, low)

    def __add__(self, other: "DoubleFloat | Floats | float") -> "DoubleFloat":
        other = DoubleFloat.from_value(other)
        total = DoubleFloat.from_sum(self.high, other.high)
        return DoubleFloat.from_sum(total.high, total.low + (self.low + other.low))

    def __neg__(self) -> "DoubleFloat":
        return DoubleFloat(-self.high, -self.low)

    def __sub__(self, other: "DoubleFloat | Floats | float") -> "DoubleFloat":
        return self + -other

    def where(self, condition: Mask, other: "DoubleFloat | Floats | float") -> "DoubleFloat":
        """Select these numbers where `condition` is true, and `other` elsewhere."""
        other = DoubleFloat.from_value(other)
        return DoubleFloat(
            np.where(condition, self.high, other.high), np.where(condition, self.low, other.low)
        )

    def log(self) -> "DoubleFloat":
        """Return log r + log(y/r), with r = y to 16 bits. Close values share r's rounding error."""
        fraction, exponent = np.frexp(self.high)
        rounded = np.minimum(
            np.ldexp(np.rint(fraction * 2**16), exponent - 16), np.finfo(float).max
        )
        return DoubleFloat.from_sum(
            np.log(rounded), np.log1p(((self.high - rounded) + self.low) / rounded)
        )

    def convert_unit(self, factor: Floats, is_log: bool) -> "DoubleFloat":
        """Multiply by `factor` or, if these are logarithms, add its logarithm."""
        if is_log:
            return self + np.log(factor)
        return DoubleFloat.from_product(self.high, factor) + self.low * factor

    def to_model_scale(self, log: bool) -> "DoubleFloat":
        """Return the logarithm if `log` is true, and otherwise these numbers."""
        return self.log() if log else self


def _split_mantissa(x: Floats) -> tuple[Floats, Floats]:
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high
