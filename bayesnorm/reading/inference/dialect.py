"""Infer the delimiter: locate a table under each one, and choose the best candidate."""

import re
from itertools import pairwise

from bayesnorm.errors import LineError, Refusal, format_option, quote_text
from bayesnorm.reading.inference.header import (
    Candidate,
    HeaderHints,
    locate_table,
    locate_text_table,
)
from bayesnorm.reading.inference.rows import split_rows
from bayesnorm.reading.options import ReadOptions
from bayesnorm.reading.parsing.cells import NUMERIC_KINDS, CellKind, normalize_text, parse_cell
from bayesnorm.reading.text.blocks import LineBlock
from bayesnorm.reading.text.tokenizer import (
    BOX_BORDERS,
    NO_DELIMITER,
    SPACES,
    WIDE_SPACES,
    Dialect,
)
from bayesnorm.units import get_base_unit, is_unit

MAX_COLUMNS = 50_000

# In order of preference.
_DELIMITERS = ("\t", ";", "|", ",", SPACES, WIDE_SPACES, NO_DELIMITER)
# A delimiter stays in contention if it explains this fraction of the rows that the best does.
_MIN_RELATIVE_SCORE = 0.8
# The name or brackets around a printed list or vector.
_LIST_SYNTAX = r"^\s*(?:\[1\] |(?:[A-Za-z][\w ]*[:=] *)?\[?)|[,;\]][ \]]*$"


def infer_dialect(sample: LineBlock, options: ReadOptions) -> Candidate:
    """Return the table under the delimiter that explains the most rows."""
    max_width = 1 + max(
        max(*map(line.count, b",;\t|"), len(line.split()) - 1) for line in sample.data.split(b"\n")
    )
    if max_width > MAX_COLUMNS:
        raise Refusal(f"a row has more than the limit of {MAX_COLUMNS:,} columns.")
    hints = HeaderHints.from_options(options, max_width)
    if options.delimiter is None:
        data = BOX_BORDERS.sub(b"|", sample.data).replace(b"\t", b"\t  ")
        delimiters = [delimiter for delimiter in _DELIMITERS if delimiter.encode() in data]
    else:
        delimiters = [SPACES, WIDE_SPACES] if options.delimiter == SPACES else [options.delimiter]
    candidates = {}
    for delimiter in delimiters:
        dialect = Dialect(delimiter)
        rows = split_rows(sample, dialect, options.na)
        min_width = 2 if delimiter and options.delimiter is None else 1
        if candidate := locate_table(rows, dialect, hints, min_width):
            candidates[delimiter] = candidate
    if not candidates:
        dialect = min(map(Dialect, delimiters), key=lambda dialect: dialect.is_aligned)
        return locate_text_table(split_rows(sample, dialect, options.na), dialect, hints)
    best = _choose_candidate(candidates, options)
    if best.dialect.is_aligned and options.delimiter is None:
        _refuse_other_delimiter(best)
        if not options.by:
            _refuse_detached_signs(best)
    return best


def _count_explained_rows(candidate: Candidate) -> int:
    """Count the rows that have a number in a numeric column, and none beyond the last column."""
    signature = candidate.signature
    return sum(
        row.width >= signature.width
        and bool(row.get_kinds(signature.numeric_indices) & NUMERIC_KINDS)
        and CellKind.NUMBER not in row.kinds[signature.width :]
        for row in candidate.body
    )


def _choose_candidate(candidates: dict[str, Candidate], options: ReadOptions) -> Candidate:
    """Of the candidates with about the best score, return the first that has a header."""
    named = [key for key, candidate in candidates.items() if candidate.has_requested_names]
    scores = {key: _count_explained_rows(candidates[key]) for key in named or candidates}
    min_score = _MIN_RELATIVE_SCORE * max(scores.values())
    finalists = {key: candidates[key] for key, score in scores.items() if score >= min_score}
    splits_numbers = "," in finalists and _is_always_between_digits(finalists[","])
    prefers_decimal_comma = options.decimal == "," or finalists.keys() & {"\t", ";", "|"}
    if splits_numbers and len(finalists) > 1 and prefers_decimal_comma:
        del finalists[","]
    elif finalists.keys() & {";", "|"} or ("," in finalists and not splits_numbers):
        finalists = {key: value for key, value in finalists.items() if not value.dialect.is_aligned}
    undivided = finalists.pop(NO_DELIMITER, None)
    if not finalists:
        return candidates[NO_DELIMITER]
    best = max(finalists.values(), key=lambda candidate: candidate.header is not None)
    if undivided and not _needs_several_columns(options) and _is_single_column(undivided, best):
        return undivided
    if best is finalists.get(",") and splits_numbers and not best.header and SPACES in finalists:
        problem = "commas or spaces may separate these cells."
        advice = f"Name the {format_option('delimiter')}."
        raise LineError(best.signature.rows[0].line, f"{problem} {advice}")
    return best


def _needs_several_columns(options: ReadOptions) -> bool:
    positions = {name.strip() for name in options.column if name.strip().isdecimal()} - {"1"}
    return any(
        [positions, options.by, options.within, options.batch, options.pair_by, options.stats]
    )


def _is_always_between_digits(candidate: Candidate) -> bool:
    return all(
        left[-1:].isdigit() and right[:1].isdigit()
        for row in candidate.signature.rows
        for left, right in pairwise(row.texts)
    )


def _is_single_column(undivided: Candidate, divided: Candidate) -> bool:
    """Decide whether lines such as `1,5`, `1 200` or `2 kg` are one number or two cells."""
    advantage = _count_explained_rows(undivided) - _count_explained_rows(divided)
    if advantage < 0:
        return False
    header, first = divided.header, divided.signature.rows[0]
    has_single_name = header is not None and divided.has_row_names(header)
    units = {row.parsed[0].unit for row in undivided.signature.rows}
    has_units = all(units) and undivided.signature.kinds[0] in NUMERIC_KINDS
    if divided.dialect.is_aligned and has_units and not _is_sign(first.texts[0]):
        # Under two names, only units of one dimension make the two cells one quantity.
        is_quantity = all(map(is_unit, units)) and len(set(map(get_base_unit, units))) == 1
        return is_quantity or not header or has_single_name
    if header and has_single_name and not header.is_quoted:
        advice = f"{format_option('delimiter', 'none')} or {format_option('delimiter', 'space')}"
        raise LineError(first.line, f"this may be one number or two cells. Add {advice}.")
    has_decimal_commas = undivided.header is not None and divided.dialect.delimiter == ","
    return not header and (advantage > 0 or has_decimal_commas)


def _is_sign(text: str) -> bool:
    return normalize_text(text) in ("+", "-")


def _refuse_other_delimiter(candidate: Candidate) -> None:
    """Refuse aligned text such as `Ann,5 ft 4 in`, of which only the 4 would be read."""
    rows = candidate.signature.rows
    for delimiter in ",;|":
        pattern = re.compile(rf'[{delimiter}]"?[-+−<>]?\d')
        if (not candidate.header or delimiter in candidate.header.text) and all(
            any(
                kind in (CellKind.WORD, CellKind.MALFORMED) and pattern.search(text)
                for text, kind in zip(row.texts, row.kinds, strict=True)
            )
            for row in rows
        ):
            raise LineError(
                rows[0].line,
                f"in {quote_text(rows[0].text)}, the cell after '{delimiter}' is not one number. "
                "Give each number a column or, if spaces separate the cells, add "
                f"{format_option('delimiter', 'space')}.",
            )


def _refuse_detached_signs(candidate: Candidate) -> None:
    """Refuse a column of signs before numbers: they may be signs, labels or bullets."""
    rows = candidate.signature.rows
    for index in candidate.signature.numeric_indices:
        # A header names the column of signs, unless it is a title of two words.
        is_unnamed = index == 1 or (index > 1 and not candidate.header)
        if is_unnamed and all(_is_sign(row.texts[index - 1]) for row in rows):
            advice = f"add {format_option('delimiter', 'none')}" if index == 1 else "join the two"
            raise LineError(
                rows[0].line,
                f"{quote_text(rows[0].text)} has a sign apart from its number. If it belongs to "
                f"the number, {advice}; if it is a label, add "
                f"{format_option('delimiter', 'space')}.",
            )


def split_inline_values(
    sample: LineBlock, options: ReadOptions
) -> tuple[int, str | None, list[str]] | None:
    """Recognize values typed on one line, as in `1.5, 2.25, 4`, perhaps below a name.

    Returns
    -------
    The line number, the name and the values; or None for any other text.
    """
    texts = map(str.strip, sample.data.decode(errors="replace").split("\n"))
    lines = [item for item in enumerate(texts, sample.first_line) if item[1][:1] not in "#"]
    if len(lines) not in (1, 2) or options.by or options.stats or options.delimiter == NO_DELIMITER:
        return None
    line, text = lines[-1]
    name = lines[0][1] if len(lines) == 2 else None
    if name and (
        parse_cell(name).kind is not CellKind.WORD or re.search(r"[,;|\t]|(^|\s)[-+.]?\d", name)
    ):
        return None
    has_both_commas = re.search(r"\d,\d", text) and re.search(r",\s", text)
    if has_both_commas and options.decimal is None and options.delimiter is None:
        problem = "commas stand both between and within the values."
        raise LineError(line, f"{problem} Name the {format_option('decimal')} mark.")
    values = re.sub(_LIST_SYNTAX, "", text)
    patterns = [re.escape(options.delimiter)] if options.delimiter else ["[;|]", r",\s", r"\s", ","]
    for pattern in patterns:
        cells = [cell.strip(' \t"') for cell in re.split(f"(?:{pattern})+", values)]
        is_number = [parse_cell(cell).kind in NUMERIC_KINDS for cell in cells[:1000]]
        if sum(is_number) > max(1, len(is_number) / 2):
            is_table = name and len(name.split()) == len(cells)
            is_table = is_table or (name and parse_cell(text).kind is CellKind.NUMBER)
            return None if is_table else (line, name, list(filter(None, cells)))
    return None
