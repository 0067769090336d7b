"""Lookup of a column, sheet or group by the name that the user typed."""

import re
import unicodedata
from collections.abc import Sequence

from bayesnorm.errors import Refusal, format_names, format_option, quote_text, suggest_match


def normalize_name(name: str) -> str:
    """Fold the case, whitespace and Unicode form of a name."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def find_matching_indices(names: Sequence[str | None], query: str) -> list[int]:
    """Return the indices of the exact matches or, if there are none, of the normalized ones."""
    normalized = normalize_name(query)
    return [index for index, name in enumerate(names) if name == query] or [
        index for index, name in enumerate(names) if name and normalize_name(name) == normalized
    ]


def find_index(names: Sequence[str | None], query: str, noun: str, option_name: str) -> int:
    """Return the index for `query`, which is a name or else a number from 1.

    `noun` and `option_name` describe the query in the `Refusal` for no match or several.
    """
    indices = find_matching_indices(names, query)
    flag = format_option(option_name)
    if len(indices) > 1:
        numbers = " and ".join(str(index + 1) for index in indices[:5])
        raise Refusal(f"{noun}s {numbers} are all named {quote_text(query)}. Give {flag} a number.")
    if indices:
        return indices[0]
    if re.fullmatch(r"[0-9]{1,9}", query.strip()) and 1 <= int(query) <= len(names):
        return int(query) - 1
    known = [name for name in names if name]
    if not known:
        raise Refusal(
            f"there is no {noun} {quote_text(query)}, and no header was found. Give {flag} a"
            f" number from 1 to {len(names)}, or point to the header with {format_option('skip')}"
            f" and {format_option('header', True)}."
        )
    raise Refusal(
        f"there is no {noun} {quote_text(query)} for {flag}.{suggest_match(query, known[:1000])} "
        f"The {noun}s are {format_names(known, 30)}."
    )
