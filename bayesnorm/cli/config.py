"""A YAML config becomes option values.

Only YAML's structure is used. Its own typing would read `no` as false and `010` as 8, so every
scalar goes as text through the same parser as the flag of that name.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import yaml

from bayesnorm import parsers
from bayesnorm.appearance import APPEARANCE_KEYS, Appearance, parse_appearance_value
from bayesnorm.errors import Refusal, quote_text, suggest_match
from bayesnorm.options.schema import OPTIONS, PRIOR_PARAMETERS, collect_values

_MAX_CONFIG_BYTES = 100_000
_MAX_LIST_LENGTH = 200
_PRIOR_KEYS = (*PRIOR_PARAMETERS, "from")
_TOP_LEVEL_KEYS = [
    key for key in (*OPTIONS, "data", "prior", "figures") if key not in PRIOR_PARAMETERS
]
_PATH_KEYS = ("data", "out", "prior_from")


class _NodeError(Exception):
    def __init__(self, node: yaml.Node, problem: str) -> None:
        super().__init__(f"line {node.start_mark.line + 1}: {problem}")


def read_config(path: str) -> dict[str, Any]:
    """Return the values that the file sets, with paths made relative to the working directory."""
    try:
        with open(path, "rb") as file:
            content = file.read(_MAX_CONFIG_BYTES + 1)
        if len(content) > _MAX_CONFIG_BYTES:
            raise Refusal(f"{path}: a config may hold at most {_MAX_CONFIG_BYTES:,} bytes.")
        root = yaml.compose(content, Loader=yaml.SafeLoader)
        return (
            {} if root is None or _is_null(root) else _parse_settings(root, os.path.dirname(path))
        )
    except Refusal:
        raise
    except OSError as error:
        raise Refusal(f"cannot read the config {path}: {error.strerror}.") from None
    except _NodeError as error:
        raise Refusal(f"{path}, {error}") from None
    except yaml.MarkedYAMLError as error:
        detail = ", ".join(filter(None, (error.context, error.problem)))
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Refusal(
            f"{path}, line {line}: this is not YAML that can be read ({detail})."
        ) from None
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError):
        raise Refusal(f"{path}: this is not YAML text. Save it as UTF-8.") from None


def _parse_settings(root: yaml.Node, directory: str) -> dict[str, Any]:
    nodes = _parse_mapping(root, _TOP_LEVEL_KEYS)
    if "prior" in nodes:
        for key, node in _parse_mapping(nodes.pop("prior"), _PRIOR_KEYS).items():
            nodes["prior_from" if key == "from" else key] = node
    settings: dict[str, Any] = {}
    if "figures" in nodes:
        appearance: dict[str, Any] = {}
        for key, node in _parse_mapping(nodes.pop("figures"), APPEARANCE_KEYS).items():
            with _locate_errors(node, key):
                appearance[key] = parse_appearance_value(key, _list_scalars(node))
        settings["figures"] = Appearance(**appearance)
    for key, node in nodes.items():
        with _locate_errors(node, key):
            parse = parsers.parse_path if key == "data" else OPTIONS[key].parse
            values = [parse(text) for text in _list_scalars(node)]
            if key in _PATH_KEYS:
                values = [_resolve_path(directory, path) for path in values]
            settings[key] = collect_values(key, values)
    return settings


def _resolve_path(directory: str, path: str) -> str:
    joined = os.path.join(directory, os.path.expanduser(path))
    # `normpath` collapses dir/.., which changes the target if dir is a symbolic link.
    is_same = os.path.realpath(joined) == os.path.realpath(os.path.normpath(joined))
    return path if path == "-" else os.path.normpath(joined) if is_same else joined


@contextmanager
def _locate_errors(node: yaml.Node, key: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise _NodeError(node, f"{key}: {error}") from None


def _parse_mapping(node: yaml.Node, known: Collection[str]) -> dict[str, yaml.Node]:
    """Return the nodes of a YAML mapping by key, without those that are null."""
    if not isinstance(node, yaml.MappingNode):
        raise _NodeError(node, f"expected lines of 'key: value', with keys such as {min(known)}.")
    entries: dict[str, yaml.Node] = {}
    for key_node, value in node.value:
        key = key_node.value if isinstance(key_node, yaml.ScalarNode) else "a list"
        if key not in known:
            raise _NodeError(
                key_node, f"{quote_text(key)} is not a key here.{_get_key_hint(key, known)}"
            )
        if key in entries:
            raise _NodeError(key_node, f"{key} is set twice. Remove one.")
        entries[key] = value
    return {key: value for key, value in entries.items() if not _is_null(value)}


def _get_key_hint(key: str, known: Collection[str]) -> str:
    sections = {"under 'prior:'": PRIOR_PARAMETERS, "under 'figures:'": APPEARANCE_KEYS}
    for section, keys in (sections | {"at the top level": _TOP_LEVEL_KEYS}).items():
        if key in keys:
            return f" It belongs {section}."
    return suggest_match(key, known) or f" The keys are {', '.join(known)}."


def _is_null(node: yaml.Node) -> bool:
    return node.tag == "tag:yaml.org,2002:null"


def _list_scalars(node: yaml.Node) -> list[str]:
    """Return a scalar or flat list as strings. Nesting is refused, so aliases cannot expand."""
    items = node.value if isinstance(node, yaml.SequenceNode) else [node]
    if not all(isinstance(item, yaml.ScalarNode) for item in items):
        raise ValueError("expected a value or a plain list of values.")
    if len(items) > _MAX_LIST_LENGTH:
        raise ValueError(f"a list may hold at most {_MAX_LIST_LENGTH} values.")
    return [item.value for item in items]
