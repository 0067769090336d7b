"""Users' text is escaped and truncated for each medium that it is written to."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile

_CONTROL_CHARACTER = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_SIGNED_NUMBER = re.compile(r"[+-]\d*\.?\d+")
_MAX_FILE_STEM_LENGTH = 40
_NUMBER_SUFFIX_LENGTH = len(" (12345)")


def escape_control_characters(text: str) -> str:
    """Spell out control characters, so that none can drive a terminal or break a line."""
    return _CONTROL_CHARACTER.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def truncate_label(text: str, limit: int) -> str:
    """Escape `text`, and elide its middle: labels that are commands or paths differ at the end."""
    text = escape_control_characters(text) or "(blank)"
    half = (limit - 3) // 2
    return text if len(text) <= limit else f"{text[:half]}...{text[-half:]}"


def shorten_labels(labels: Sequence[str], limit: int) -> list[str]:
    """Shorten `labels` to `limit` characters, eliding the words that they share first."""
    if len(labels) > 1 and max(map(len, labels)) > limit:
        labels = _elide_shared_words(labels)
    truncated = [truncate_label(label, limit) for label in labels]
    indices_by_text = defaultdict(list)
    for index, text in enumerate(truncated):
        indices_by_text[text].append(index)
    for text, indices in indices_by_text.items():
        if len(indices) > 1:
            head = text[: limit // 3]
            middles = _elide_shared_words([labels[index] for index in indices], context_count=0)
            for index, middle in zip(indices, middles, strict=True):
                truncated[index] = head + truncate_label(middle, limit - len(head))
    return truncated


def shorten_labels_uniquely(labels: Sequence[str], limit: int) -> list[str]:
    """Shorten `labels`, and number them if they are no longer distinct."""
    truncated = shorten_labels(labels, limit)
    if len(set(truncated)) < len(labels):
        truncated = [
            f"{truncate_label(label, limit - _NUMBER_SUFFIX_LENGTH)} ({number})"
            for number, label in enumerate(truncated, 1)
        ]
    return truncated


def _elide_shared_words(labels: Sequence[str], context_count: int = 1) -> list[str]:
    """Elide the common prefix and suffix, keeping the prefix's last `context_count` words."""
    words = [re.split(r"(?=[ /_,]|::)", label) for label in labels]
    start = max(_count_common_prefix(words) - context_count, 0)
    end = _count_common_prefix([label[:start:-1] for label in words])
    template = f"{'...' if start else ''}{{}}{'...' if end else ''}"
    return [template.format("".join(label[start : len(label) - end])) for label in words]


def _count_common_prefix(sequences: list[list[str]]) -> int:
    columns = zip(*sequences, strict=False)
    return len(list(takewhile(lambda words: len(set(words)) == 1, columns)))


def escape_csv_cell(text: str) -> str:
    """Escape `text`, with an apostrophe before what a spreadsheet would run as a formula."""
    text = escape_control_characters(text)
    if text.lstrip().startswith(("=", "+", "-", "@")) and not _SIGNED_NUMBER.fullmatch(text):
        return f"'{text}"
    return text


def make_file_stems(labels: Iterable[str]) -> list[str]:
    """Return a file name stem for each label, distinct even where case is ignored."""
    stems: dict[str, str] = {}
    for label in labels:
        stem = re.sub(r"[^\w-]+", "_", label)[:_MAX_FILE_STEM_LENGTH].strip("_") or "group"
        while stem.casefold() in stems:
            stem = f"{stem}-{len(stems) + 1}"
        stems[stem.casefold()] = stem
    return list(stems.values())


def measure_display_width(text: str) -> int:
    """Return the number of terminal columns that `text` occupies."""
    if text.isascii():
        return len(text)
    wide_count = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide_count - sum(map(bool, map(unicodedata.combining, text)))
