"""Recognition of units, and conversion between them.

A table of common symbols serves recognition and the conversion of prefixes. Every other
conversion is Pint's, which takes half a second to load.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

_PREFIX_EXPONENTS = dict(
    zip("pnuµμmcdhkMGT", [-12, -9, -6, -6, -6, -3, -2, -1, 2, 3, 6, 9, 12], strict=True)
)
_SMALL_PREFIXES = "pnuµμm"
# Each base unit takes only its customary prefixes, so that few codes and names pass for units.
_BASES_BY_PREFIXES = {
    _SMALL_PREFIXES: "s M F S Sv",
    _SMALL_PREFIXES + "k": "g mol A V",
    _SMALL_PREFIXES + "cdk": "m",
    _SMALL_PREFIXES + "cdh": "L l",
    _SMALL_PREFIXES + "kMG": "W",
    "mkMG": "N Wh J eV Bq Ω Ohm",
    "mhkMG": "Pa bar",
    "kMGT": "Hz B bit bps",
    "": "% ‰ ppm ppb ° °C °F K lb oz in ft psi rpm kcal mph mmHg dB IU U "
    "$ € £ ¥ USD EUR GBP JPY CHF",
}
# A symbol's base unit, and its size in that unit.
_SYMBOLS: dict[str, tuple[str, Fraction]] = {
    prefix + base: (
        base.replace("Ohm", "Ω") if base != "l" else "L",
        Fraction(10) ** _PREFIX_EXPONENTS.get(prefix, 0),
    )
    for prefixes, bases in _BASES_BY_PREFIXES.items()
    for base in bases.split()
    for prefix in ("", *prefixes)
}
_SYMBOLS |= {f"{prefix}iB": ("B", Fraction(1024**power)) for power, prefix in enumerate("KMGT", 1)}
_SYMBOLS |= {"min": ("s", Fraction(60)), "h": ("s", Fraction(3600)), "day": ("s", Fraction(86400))}
_SYMBOLS["KB"] = _SYMBOLS["kB"]
_SPELLINGS = {
    "ns": "nanosecond nsec",
    "us": "microsecond usec",
    "ms": "millisecond msec",
    "s": "second sec",
    "min": "minute min",
    "h": "hour hr",
    "day": "day",
    "lb": "lb",
}
_SYMBOLS |= {
    word + plural: _SYMBOLS[symbol]
    for symbol, words in _SPELLINGS.items()
    for word in words.split()
    for plural in ("", "s")
}
TEMPERATURE_SCALES = {"C": "°C", "F": "°F", "K": "K"}
_BRACKETED = re.compile(r"[(\[\uff08] ?([^()\[\]\uff08]*?) ?[)\]\uff09]$")
# After a number, as in "30 min" or "100 uM", a unit names a time point or a dose.
_QUANTITY_OR_WORD_BREAK = re.compile(r"\d+[ _]?[^\W\d_]*|[\W_]|(?<=[a-z]{2})(?=[A-Z][a-z])")
# Pint evaluates expressions, so it is given only names, products and small powers.
_PINT_TERM = re.compile(r"([%‰]|°?[^\W\d¹²³]{1,30})\^?(-[123]|[23])?")
_PRODUCT_SIGN = re.compile(r"[ ·⋅*]+")
_SUPERSCRIPTS = str.maketrans("⁻−¹²³", "--123")
# Pint finds a prefix and a unit in many short words: "am" is an attometre.
_MIN_PREFIXED_NAME_LENGTH = 4


def is_unit(text: str) -> bool:
    """Return whether `text` is a common unit symbol, or a quotient that has one."""
    return any(part in _SYMBOLS for part in text.split("/")[:2]) and " " not in text


def is_pint_unit(text: str) -> bool:
    """Return whether Pint knows `text` as a unit. This loads Pint."""
    return _parse_with_pint(text) is not None


def get_base_unit(unit: str) -> str:
    """Return `unit` without its prefixes: g/L for mg/dL."""
    return _split_prefixes(unit)[0]


@lru_cache(maxsize=1024)
def get_conversion_factor(unit: str, target: str) -> Fraction | None:
    """Return the factor that converts a value in `unit` to `target`.

    Returns
    -------
    Fraction or None
        None if no factor does: for different dimensions, and for scales with an offset, such as
        °F and °C, on which a value and a difference convert differently.
    """
    base, size = _split_prefixes(unit)
    target_base, target_size = _split_prefixes(target)
    if base == target_base:
        return size / target_size
    return _convert_with_pint(unit, target) if unit and target else None


def _convert_with_pint(unit: str, target: str) -> Fraction | None:
    source, destination = _parse_with_pint(unit), _parse_with_pint(target)
    if source is None or destination is None:
        return None
    # Root units tell apart what Pint calls dimensionless: bytes, degrees and percentages.
    registry = _load_registry()
    if registry.get_root_units(source)[1] != registry.get_root_units(destination)[1]:
        return None
    try:
        zero, factor = (registry.convert(Fraction(x), source, destination) for x in (0, 1))
    except (TypeError, ValueError, ArithmeticError, AttributeError):  # logarithmic units
        return None
    return Fraction(factor) if zero == 0 else None


def convert_temperature(value: Fraction, unit: str, target: str) -> Fraction | None:
    """Convert a temperature, not a difference of two. Return None for other units."""
    source, destination = _parse_with_pint(unit), _parse_with_pint(target)
    if not all(side and side.dimensionality == "[temperature]" for side in (source, destination)):
        return None
    try:
        return Fraction(_load_registry().convert(value, source, destination))
    except TypeError:  # One of them is a difference, such as delta_degC.
        return None


def get_bracketed_text(heading: str) -> str:
    """Return the text in the brackets that end `heading`, or ""."""
    match = _BRACKETED.search(heading[-40:])
    return match[1] if match else ""


def parse_bracketed_unit(heading: str) -> str | None:
    """Return the common unit that a heading states, as in `mass (g)` or `time [ms]`."""
    return parse_unit_word(get_bracketed_text(heading))


def parse_unit_word(word: str) -> str | None:
    """Return the common unit that `word` spells. Case and a plural s matter only in Mg or Gs."""
    variants = [word.lower(), word.lower().removesuffix("s")] if len(word) > 2 else []
    return next(filter(is_unit, [word, *variants]), None)


def split_heading_words(heading: str) -> set[str]:
    """Return the words of `heading`. Single letters and common units keep their case."""
    return {
        TEMPERATURE_SCALES.get(word)
        or parse_unit_word(word)
        or (word.lower() if len(word) > 1 else word)
        for word in filter(None, _QUANTITY_OR_WORD_BREAK.split(heading[-60:]))
    }


def _split_prefixes(unit: str) -> tuple[str, Fraction]:
    """Return the base unit of `unit`, and its size in that base unit."""
    (base, size), *divisors = (_SYMBOLS.get(part, (part, Fraction(1))) for part in unit.split("/"))
    for divisor_base, divisor_size in divisors:
        base = f"{base}/{divisor_base}"
        size /= divisor_size
    return base, size


@cache
def _load_registry() -> Any:
    import pint

    return pint.UnitRegistry(non_int_type=Fraction)


@lru_cache(maxsize=1024)
def _parse_with_pint(text: str) -> Any:
    """Return `text` as a Pint unit, or None."""
    terms = []
    for position, part in enumerate(text.translate(_SUPERSCRIPTS).split("/")):
        for factor in _PRODUCT_SIGN.split(part.strip()):
            match = _PINT_TERM.fullmatch(factor)
            if match is None or (name := _find_pint_name(match[1])) is None:
                return None
            # Names that are separated by spaces are more often a phrase, such as "point A".
            if " " in part.strip() and match[1] not in _SYMBOLS:
                return None
            terms.append(f"{name}**{int(match[2] or 1) * (-1 if position else 1)}")
    try:
        return _load_registry().parse_units("*".join(terms).removesuffix("**1"))
    except (TypeError, ValueError, AttributeError):  # a prefix on a unit with an offset
        return None


def _find_pint_name(word: str) -> str | None:
    """Return Pint's name for a symbol or word, or None."""
    is_long = len(word) >= _MIN_PREFIXED_NAME_LENGTH
    for spelling in (word, word.lower()) if is_long else (word,):
        for prefix, name, _ in _load_registry().parse_unit_name(spelling):
            if not prefix or is_long or word in _SYMBOLS:
                return str(prefix + name)
    return None


def parse_heading_units(headings: Sequence[str]) -> list[str | None]:
    """Return the common unit that each heading of a table states.

    Headings that differ only in a capital letter, such as `Score (A)` and `Score (B)`, state no
    unit, unless all the letters are temperature scales.
    """
    matches = [re.fullmatch(r"(.*)[(\[]([A-Z])[)\]]", heading) for heading in headings]
    letters_by_stem = defaultdict(set)
    for stem, letter in (match.groups() for match in matches if match):
        letters_by_stem[stem].add(letter)
    units = list(map(parse_bracketed_unit, headings))
    for index, match in enumerate(matches):
        if match and len(letters := letters_by_stem[match[1]]) > 1:
            units[index] = (
                TEMPERATURE_SCALES[match[2]] if letters <= {*TEMPERATURE_SCALES} else None
            )
    return units
