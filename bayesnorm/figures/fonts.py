"""Fallback fonts for scripts that matplotlib's default font lacks, and text widths."""

import textwrap
from contextlib import suppress
from functools import cache, lru_cache

from matplotlib import font_manager
from matplotlib.textpath import text_to_path

from bayesnorm.errors import Refusal, quote_text
from bayesnorm.figures.charts.chart import MATH_DELIMITER

_DEFAULT_FAMILY = "DejaVu Sans"
_REGULAR_WEIGHTS = (400, 500, "normal")
_BOLD_WEIGHTS = (700, "bold")
_POINTS_PER_INCH = 72
_MAX_LINE_COUNT = 3  # of a heading
# Hinting can make rasterized text this much wider than its outlines.
_HINTING_FACTOR = 1.05


def select_fonts(text: str, is_svg: bool) -> tuple[str, list[str]]:
    """Return the text to draw and the font families that cover it.

    A character that no installed font has is replaced by its escape sequence, so that labels stay
    distinct. With `is_svg` it is kept, because the viewer's fonts draw an SVG.
    """
    families = {char: _find_family(char, _REGULAR_WEIGHTS) for char in text if not char.isascii()}
    fallbacks = sorted(set(filter(None, families.values())) - {_DEFAULT_FAMILY})
    if is_svg:
        return text, [_DEFAULT_FAMILY, *fallbacks, "sans-serif"]
    escapes = {
        ord(char): char.encode("unicode_escape").decode() for char in families if not families[char]
    }
    return text.translate(escapes), [_DEFAULT_FAMILY, *fallbacks]


def has_bold_glyphs(text: str) -> bool:
    """Return whether the default family has a bold glyph for every character."""
    return all(
        char.isascii() or _find_family(char, _BOLD_WEIGHTS) == _DEFAULT_FAMILY for char in text
    )


def resolve_mathtext(text: str) -> tuple[str, bool]:
    """Return `text` in matplotlib's syntax, and whether it has any mathtext."""
    if MATH_DELIMITER not in text:
        return text, False
    return text.replace("$", r"\$").replace(MATH_DELIMITER, "$"), True


@lru_cache
def measure_width(text: str, size: float, is_svg: bool = False, weight: str = "normal") -> float:
    """Return the width in inches of the longest line of `text`, at a font size of `size` points."""
    text, families = select_fonts(text, is_svg)
    font = font_manager.FontProperties(family=families, size=size, weight=weight)
    text, is_math = resolve_mathtext(text)
    try:
        width = max(
            text_to_path.get_text_width_height_descent(line, font, is_math)[0]
            for line in text.split("\n")
        )
    except (ValueError, RecursionError):
        raise Refusal(
            f"{quote_text(text)} is not valid mathtext. Check its commands, braces and pairs of $, "
            "or remove math from figures."
        ) from None
    return width * _HINTING_FACTOR / _POINTS_PER_INCH


def wrap_text(
    text: str, size: float, max_width: float, is_svg: bool, weight: str = "normal"
) -> str:
    """Break `text` into the fewest lines that fit `max_width` inches, up to `_MAX_LINE_COUNT`."""
    if MATH_DELIMITER in text:  # A formula cannot span lines.
        return text
    wrapped = text
    for length in range(len(text) - 1, 0, -1):
        if measure_width(wrapped, size, is_svg, weight) <= max_width:
            break
        lines = textwrap.wrap(text, length, break_long_words=False, break_on_hyphens=False)
        if len(lines) > _MAX_LINE_COUNT:
            break
        wrapped = "\n".join(lines)
    return wrapped


@cache
def _find_family(char: str, weights: tuple[int | str, ...]) -> str | None:
    fonts = [font for font in font_manager.fontManager.ttflist if font.style == "normal"]
    fonts.sort(key=lambda font: (font.name != _DEFAULT_FAMILY, font.name, font.fname))
    for font in fonts:
        if font.weight in weights and "Last Resort" not in font.name:
            with suppress(OSError, RuntimeError):
                if font_manager.get_font(font.fname).get_char_index(ord(char)):
                    return font.name
    return None
