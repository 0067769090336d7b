"""The names of the figures, and the `figures:` section of a config or a saved run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

from bayesnorm import parsers

TEXTBOOK_FIGURES = ("joint", "factored", "mixture", "predictive")
FIGURES = (*TEXTBOOK_FIGURES, "prior", "groups", "result")
IMAGE_FORMATS = ("png", "svg", "pdf")


@dataclass(frozen=True)
class Appearance:
    """The user's overrides of the figures' ranges, text and size. None selects the default."""

    mu_limits: tuple[float, float] | None = None
    sigma_limits: tuple[float, float] | None = None
    y_new_limits: tuple[float, float] | None = None
    label: str | None = None
    mu_label: str | None = None
    sigma_label: str | None = None
    y_new_label: str | None = None
    width: float | None = None  # inches
    height: float | None = None
    title: str | None = None  # empty for none
    font_size: float | None = None  # of the axis titles, in points
    caption: bool | None = None
    math: bool | None = None  # whether the title and the labels are mathtext


APPEARANCE_KEYS = tuple(field.name for field in fields(Appearance))

_parse_inches = parsers.make_number_parser(3, 40)
_PARSERS: dict[str, Callable[[str], Any]] = {
    "width": _parse_inches,
    "height": _parse_inches,
    "font_size": parsers.make_number_parser(4, 40),
    "caption": parsers.parse_boolean,
    "math": parsers.parse_boolean,
}


def parse_appearance_value(key: str, texts: Sequence[str]) -> Any:
    """Parse the value of `key` from its items `texts`, and raise ValueError if it is invalid."""
    if key.endswith("limits"):
        limits = [parsers.make_number_parser(-1e300, 1e300)(text) for text in texts]
        if len(limits) != 2 or limits[1] - limits[0] < 1e-300:
            raise ValueError("give a lower and then a higher limit, like [90, 150].")
        if key == "sigma_limits" and limits[0] < 0:
            raise ValueError(f"sigma is never below 0, but the lower limit is {texts[0]}.")
        return limits[0], limits[1]
    if len(texts) != 1:
        raise ValueError("it takes one value, not a list.")
    return _PARSERS.get(key, str)(texts[0])
