"""Python keywords become settings, through the same parsers as flags and config keys."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from bayesnorm.appearance import APPEARANCE_KEYS, Appearance, parse_appearance_value
from bayesnorm.errors import BadUsage, format_command, format_option, quote_text, suggest_match
from bayesnorm.options.keyword_types import KEYWORDS
from bayesnorm.options.schema import OPTIONS, Settings, collect_values
from bayesnorm.options.validation import find_conflicts

_FunctionT = TypeVar("_FunctionT", bound=Callable[..., Any])

_FILE_OPTIONS = ("out", "image_format")


def add_keyword_signature(function: _FunctionT) -> _FunctionT:
    """List each keyword in the signature of `function`, for `help` and for completion."""
    data = next(iter(inspect.signature(function).parameters.values()))
    keywords = [
        inspect.Parameter(name, data.KEYWORD_ONLY, default=getattr(Settings, name, None))
        for name in KEYWORDS[function.__name__].__annotations__
    ]
    vars(function)["__signature__"] = inspect.Signature([data, *keywords])
    return function


def parse_keywords(
    function_name: str, sources: Sequence[Any], keywords: Mapping[str, Any]
) -> Settings:
    """Return the validated settings of a call. A keyword that is None is not given."""
    known, command = list(KEYWORDS[function_name].__annotations__), format_command(function_name)
    values: dict[str, Any] = {"data": tuple(sources)} if sources else {}
    for name, value in keywords.items():
        if name not in known:
            raise BadUsage(f"{command} takes no {format_option(name)}.{_get_hint(name, known)}")
        if value is not None:
            values[name] = parse_keyword(name, value)
    settings = Settings(**values, given=frozenset(values))
    if conflict := next(find_conflicts(function_name, settings), None):
        raise BadUsage(conflict.message)
    if not settings.has_data:
        raise BadUsage(f"there are no data. Give {command} values, a data frame or a path.")
    return settings


def _get_hint(name: str, known: Sequence[str]) -> str:
    if name in _FILE_OPTIONS:
        return " It writes no files: save what a result's figure(), draws() or to_dict() returns."
    return "" if name in OPTIONS else suggest_match(name, known)


def parse_keyword(name: str, value: Any) -> Any:
    """Return the setting for the keyword `name`, or raise BadUsage."""
    if name == "prior_from" and isinstance(value, dict) and "format_version" in value:
        return value
    if name == "seed" and hasattr(value, "bytes"):  # a numpy Generator or RandomState
        return int.from_bytes(value.bytes(4), "little")
    try:
        if name == "figures":
            return _parse_appearance(value)
        if isinstance(value, float) and not math.isfinite(value):  # As text it could be a name.
            raise ValueError(f"{value} is not a finite number. Give None to omit it.")
        return collect_values(name, [OPTIONS[name].parse(text) for text in _list_texts(value)])
    except ValueError as error:
        raise BadUsage(f"{name}: {error}") from None


def _list_texts(value: Any) -> list[str]:
    is_list = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    return list(map(str, value if is_list and getattr(value, "shape", None) != () else [value]))


def _parse_appearance(section: Any) -> Appearance:
    if not isinstance(section, Mapping):
        raise ValueError(f"it takes a dict such as {{'title': 'Mass'}}, but got {section!r:.60}.")
    if unknown := [str(key) for key in section if key not in APPEARANCE_KEYS]:
        hint = suggest_match(unknown[0], APPEARANCE_KEYS)
        raise ValueError(f"{quote_text(unknown[0])} is not a key.{hint}")
    return Appearance(
        **{
            key: parse_appearance_value(key, _list_texts(value))
            for key, value in section.items()
            if value is not None
        }
    )
