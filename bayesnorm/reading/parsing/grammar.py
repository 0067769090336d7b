"""The syntax of values. Python's regular expressions and Arrow's both read these patterns.

`cells` applies them to one cell, and `numbers` to a column. Neither can serve for the other: Arrow
has a fixed cost for each call, which inference would pay for each cell, and Python a cost for each
row. The checks in `validation` that look for numbers among labels have patterns of their own,
because such a column has no decimal mark or unit, which `VALUE` needs to be applied.
"""

import re

_MISSING_CODES = r"NA N/A n.a. n.a null None nil missing <NA> \N . .. ... ? - -- --- * ** *** ****"
MISSING_WORDS = ("", *_MISSING_CODES.split())
# In every language a spreadsheet's error is # and capitals: #N/A, #WERT!, #ДЕЛ/0!, #¿NOMBRE?
SPREADSHEET_ERROR = r"#[¡¿]?[A-ZÀ-ÞĀ-žΑ-ΩА-Я_/.]{2,24}(?:0?[!?])?|Err:\d{3}"
MISSING = (
    rf"(?i:{'|'.join(map(re.escape, MISSING_WORDS))}|[-+]?nan(?:\(\w*\))?|#n/a)|{SPREADSHEET_ERROR}"
)
# A result below a detection limit, which it does not state.
BELOW_LIMIT = (
    r"UJ?|(?i:[<≤]\D*|n[./]?d\.?|bdl|bl?q|b?l?lo[dq]|(?:not?n? ?-?|un)detect\D*"
    r"|below \D*(?:limit|range|detection|lo[dq]))"
)
# A result beyond a detection limit that does not parse as a limit.
NON_DETECT = (
    r"(?i:[<>].*|n[./]?d\b.*|bdl|bl?q|b?l?lo[dq]|trace|tntc|(?:not?n? ?-?|un)detect.*"
    r"|(?:below|above) .*(?:limit|range|detection|lo[dq]))|[\d.,]+ ?\(?(?:UJ?|ND)\)?"
)
INFINITY = r"(?i:[+-]?(?:inf|infinity|∞))"

# What word processors and other keyboards type for ASCII signs, digits and spaces.
HOMOGLYPHS = {
    **dict.fromkeys("\u2212\u2010\u2011\u2012\u2013\u2014\ufe63\uff0d", "-"),
    **dict.fromkeys("\u00a0\u2007\u2009\u202f\u3000", " "),
    **dict.fromkeys("\u200b\u200e\u200f\ufeff", ""),
    **{chr(0xFF10 + digit): str(digit) for digit in range(10)},
    **dict(zip("\uff0b\uff0e\uff0c\u2019≤≥", "+.,'<>", strict=True)),
    "\u2026": "...",
}
# The end of 1.60×10^-19 or 1.60 x 10⁻¹⁹, which becomes e-19 before the patterns below apply.
POWER_OF_TEN = r"(\d) ?[x×X*·⋅] ?10(?:\^[({]?([-+−]?\d+)[)}]?|([⁻⁺]?[⁰¹²³⁴-⁹]+))"
PADDING = ' \t\n\0"'
SWAP_MARKS = str.maketrans(".,", ",.")

# The patterns below assume a decimal point. For a decimal comma, apply SWAP_MARKS to the text.
_GROUPED = "|".join(
    [rf"[1-9]\d{{0,2}}(?:{mark}\d{{3}})+" for mark in ", '"] + [r"[1-9]\d?(?:,\d\d)+,\d{3}"]
)
_DIGITS = rf"(?:{_GROUPED})(?:\.\d+)?|\d+\.[eEdD][+-]?\d+|(?:\d+|\d*\.\d+)(?:[eEdD][+-]?\d+)?"
_LETTERS = "[A-Za-zµμΩÅ]"
_UNIT = rf"(?:[%‰$€£¥°]|°?{_LETTERS}{{1,7}}[²³]?)(?:/{_LETTERS}{{1,4}}[²³23]?){{0,2}}"
_COMMENT = r"(?: +#.*)?"

# A number with an optional censoring sign (<0.5, ND<0.5), currency and unit. Balances print a
# space after the sign.
VALUE = (
    r"(?:(?:(?i:n\.?d\.?) *)?(?P<side>[<>])=? *)?(?:(?P<sign>[-+]) *)?(?:(?P<currency>[$€£¥]) ?)?"
    rf"(?P<digits>{_DIGITS})(?:\.| *(?P<unit>{_UNIT}))?{_COMMENT}"
)
_AMOUNT = r"\d+(?:\.\d+)?"
# Two forms with the same groups: 1:02:03.4 or 1:23.4, and 1h2m3.4s or 0m1.2s.
_DAYS = r"(?:(?P<days>\d+) ?(?:days?,? |d))?"
CLOCK = rf"{_DAYS}(?:(?P<hours>\d+):)?(?P<minutes>\d+):(?P<seconds>[0-5]\d(?:\.\d+)?)"
DURATION = (
    rf"{_DAYS}(?:(?P<hours>{_AMOUNT}) ?h *)?(?:(?P<minutes>{_AMOUNT})(?:m| ?min) *)?"
    rf"(?:(?P<seconds>{_AMOUNT}) ?s)?"
)
SECONDS_PER_GROUP = (86_400, 3600, 60, 1)
# One mark with three digits after it may be a decimal mark or a thousands separator.
AMBIGUOUS_MARK = r"[^\d.,]*[1-9]\d{0,2}[.,]\d{3}(?:[^\d.,:eEdD][^.,]*)?"

# The cells of a laboratory's qualifier column. J, B, E and R qualify a measured value.
LEFT_CENSORED_FLAG = r"UJ?|(?i:n\.?d\.?|bdl|bl?q|[<≤]=? ?[a-z. ]*)"
RIGHT_CENSORED_FLAG = r"(?i:[>≥]=? ?(?:u?lo[dq]|ul|max|range)?)"
# A cell that stands for a result although it is no number, and so is neither a unit nor a remark.
UNMEASURED = f"{NON_DETECT}|{LEFT_CENSORED_FLAG}|{RIGHT_CENSORED_FLAG}|{INFINITY}"
QUALIFIER = rf"{LEFT_CENSORED_FLAG}|{RIGHT_CENSORED_FLAG}|[JBER=]|J[-+B]|{MISSING}"
