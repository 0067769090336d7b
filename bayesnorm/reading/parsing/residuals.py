"""The rounding error of parsing a decimal as a float.

10000000000000.2 is held as 10000000000000.19921875, which ruins a spread of 0.1. The
text is an integer times a power of ten. Each factor is held as a sum of two floats, good to 32
digits, and their product minus the float is the residual.
"""

from fractions import Fraction
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesnorm.numerics.arrays import Floats, Ints
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.reading import arrow

_FLOAT_DIGITS = 15
_MAX_DIGITS = 37  # what a decimal128 holds


def compute_decimal_residuals(text: pa.Array, values: Floats) -> Floats:
    """Return text − value, for plain decimals that were parsed as `values`."""
    residuals = np.zeros(len(values))
    is_usable = (np.abs(values) > 1e-290) & np.isfinite(values)
    if is_usable.any():
        if not is_usable.all():
            text = arrow.take_rows(text, is_usable)
        residuals[is_usable] = np.sign(values[is_usable]) * _compute_magnitude_residuals(
            text, np.abs(values[is_usable])
        )
    return residuals


def compute_float_residuals(values: Floats) -> Floats:
    """Return the residuals of the shortest decimals that round to `values`."""
    return compute_decimal_residuals(arrow.from_floats(values).cast(pa.string()), values)


def _compute_magnitude_residuals(text: pa.Array, magnitudes: Floats) -> Floats:
    text, exponents = _split_exponents(text)
    point, length = arrow.to_numpy(pc.find_substring(text, ".")), arrow.get_lengths(text)
    exponents -= np.where(point < 0, 0, length - point - 1)
    integer = None
    if (length - (point >= 0)).max() > _FLOAT_DIGITS:
        integer, surplus = _parse_long_integers(text)
        exponents += surplus
    lowest = int(exponents.min())
    table = np.array([_split_power_of_ten(e) for e in range(lowest, int(exponents.max()) + 1)])
    power, power_residual, binary = table.T if len(table) == 1 else table[exponents - lowest].T
    shift = binary.astype(np.int32)
    magnitudes = np.ldexp(magnitudes, -shift)
    if integer is None:
        # Three roundings move an integer below 10¹⁵ by a third at most.
        integer = DoubleFloat.from_value(np.rint(magnitudes / power))
    product = DoubleFloat.from_product(integer.high, power)
    low = product.low + integer.high * power_residual + integer.low * power
    return np.asarray(np.ldexp((product.high - magnitudes) + low, shift))


def _split_exponents(text: pa.Array) -> tuple[pa.Array, Ints]:
    data = arrow.get_bytes(text)
    if b"e" not in data and b"E" not in data:
        return text, np.zeros(len(text), dtype=np.int64)
    parts = pc.split_pattern(
        arrow.join_strings(pc.ascii_lower(text), arrow.from_strings(["0"])[0], "e"), "e"
    )
    starts, fields = arrow.to_numpy(parts.offsets)[:-1], parts.flatten()
    return arrow.take_rows(fields, starts), arrow.to_floats(
        arrow.take_rows(fields, starts + 1)
    ).astype(np.int64)


def _parse_long_integers(text: pa.Array) -> tuple[DoubleFloat, Ints]:
    """Return each string's leading digits as an integer, and the count of further digits."""
    digits = pc.replace_substring(text, ".", "") if b"." in arrow.get_bytes(text) else text
    digits = pc.ascii_ltrim(digits, "+-0")
    surplus = np.maximum(arrow.get_lengths(digits) - _MAX_DIGITS, 0)
    if surplus.any():
        digits = pc.utf8_slice_codeunits(digits, 0, _MAX_DIGITS)
    words = np.frombuffer(digits.cast(pa.decimal128(38, 0)).buffers()[1], np.uint32)
    quarters = words[: 4 * len(text)].reshape(-1, 4)
    high, low = quarters[:, 0].astype(float), np.zeros(len(text))
    for index in range(1, 4):
        if quarters[:, index].any():
            total = DoubleFloat.from_sum(quarters[:, index] * 2.0 ** (32 * index), high)
            high, low = total.high, low + total.low
    return DoubleFloat(high, low), surplus


@cache
def _split_power_of_ten(exponent: int) -> tuple[float, float, float]:
    """Return (a, b, c) such that 10^exponent = (a + b)·2^c, with a near 1."""
    binary = round(exponent * 3.321928)
    scaled = Fraction(10) ** exponent / Fraction(2) ** binary
    return float(scaled), float(scaled - Fraction(float(scaled))), binary
