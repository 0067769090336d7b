"""Numbers as text, with as many digits as their uncertainty warrants."""

import math
from decimal import Context, Decimal

_MAX_PROBABILITY_DECIMALS = 6
_MAX_FLOAT_DIGITS = 17
MAX_UPPER_LIMIT_RATIO = 1e6


def format_estimate(value: float, uncertainty: float) -> str:
    """Round `value` to the third digit of `uncertainty`, but to at least two significant digits."""
    if not math.isfinite(value):
        return "-" if math.isnan(value) else str(float(value))
    if value == 0:
        return "0"
    exponent = math.floor(math.log10(abs(value)))
    last_digit_exponent = exponent - 5
    if 0 < uncertainty < math.inf:
        last_digit_exponent = math.floor(math.log10(uncertainty)) - 2
    digit_count = exponent - last_digit_exponent + 1 if exponent >= last_digit_exponent else 2
    if digit_count >= _MAX_FLOAT_DIGITS:
        return repr(float(value))
    if -5 < exponent < max(7, digit_count + 5):  # where scientific notation would be no shorter
        return f"{value:.{max(digit_count - exponent - 1, 0)}f}"
    return f"{value:.{digit_count - 1}e}"


def format_interval(lower: float, upper: float, uncertainty: float) -> str:
    """Return 'lower to upper'."""
    return (
        f"{format_estimate(lower, uncertainty)} to {format_upper_limit(upper, lower, uncertainty)}"
    )


def format_upper_limit(limit: float, reference: float, uncertainty: float) -> str:
    """Format a `limit` above `reference`, with fewer digits if the distribution is very skewed.

    Far beyond the estimate, the digits say only that the data set no useful limit. There the text
    is a bound at a power of ten, such as '> 1e+06'.
    """
    threshold = MAX_UPPER_LIMIT_RATIO * (abs(reference) + uncertainty)
    if limit > threshold > 0:
        return f"> {10.0 ** math.floor(math.log10(threshold)):.0e}"
    return format_estimate(limit, max(uncertainty, (limit - reference) / 100))


def compute_uncertainty(lower: float, median: float, upper: float) -> float:
    """Return the distance from the median to the interval's nearer end, and at least one ulp."""
    return max(min(median - lower, upper - median), math.ulp(median))


def format_probability(
    probability: float, complement: float | None = None, resolution: float = 0.0
) -> str:
    """Return a probability. Within `resolution` of 0 or 1 it is a bound, such as '< 0.0001'."""
    if math.isnan(probability):
        return "-"
    complement = 1 - probability if complement is None else complement
    tail = min(probability, complement)
    resolution = max(resolution, 10.0**-_MAX_PROBABILITY_DECIMALS)
    if tail <= resolution:
        decimals = math.ceil(-math.log10(resolution) - 1e-9)
        if probability < complement:
            return f"< {resolution:.{decimals}f}"
        return f"> {1 - resolution:.{decimals}f}"
    decimals = min(max(1 - math.floor(math.log10(tail)), 4), _MAX_PROBABILITY_DECIMALS)
    return f"{probability:.{decimals}f}"


def format_proportion(proportion: float) -> str:
    """Return a proportion of a population in % or ppm, to two or more significant digits."""
    if math.isnan(proportion):
        return "-"
    if proportion < 1e-9:
        return "< 0.001 ppm"
    if proportion > 0.999:
        return "> 99.9%"
    factor, unit = (100, "%") if proportion >= 1e-3 else (1e6, " ppm")
    value = factor * proportion
    decimals = max(1 - math.floor(math.log10(min(value, factor - value))), 0)
    return f"{value:.{decimals}f}{unit}"


def prefix_equals_sign(text: str) -> str:
    """Return '= text', unless `text` is a bound that starts with its own relation."""
    return text if text.startswith(("<", ">")) else f"= {text}"


def format_percent(fraction: float) -> str:
    """Return a level or coverage as a percentage, with exactly the digits that were given."""
    percent = Decimal(repr(fraction)).scaleb(2, Context()).normalize(Context())
    return f"{percent:f}%" if fraction > 1e-8 else f"{percent:e}%"
