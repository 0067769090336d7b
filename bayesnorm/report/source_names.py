"""Pages and comments are sent to others, so they name a file without its directories."""

from __future__ import annotations

from dataclasses import replace
from pathlib import PurePath
from typing import TYPE_CHECKING

from bayesnorm.data.dataset import Groups
from bayesnorm.errors import quote_text
from bayesnorm.numerics.arrays import make_texts

if TYPE_CHECKING:
    from bayesnorm.analysis.comparison import Comparison
    from bayesnorm.analysis.fitted_groups import FittedGroups
    from bayesnorm.analysis.result import Result


def remove_directories(result: Result) -> Result:
    """Return `result` with each path shortened as far as it stays distinct from the others."""
    names = _shorten_paths({source.name for source in result.fitted.data.sources})
    if not names:
        return result

    def rename_text(text: str) -> str:
        for path, name in names.items():
            # A message has a long path with its middle elided.
            text = text.replace(quote_text(path), quote_text(name)).replace(path, name)
        return text

    def rename_groups(groups: Groups) -> Groups:
        return replace(
            groups,
            label=make_texts(list(map(rename_text, groups.label))),
            source=make_texts([names.get(source, source) for source in groups.source]),
        )

    def rename_fitted(fitted: FittedGroups) -> FittedGroups:
        data, unfitted = fitted.data, fitted.unfitted
        sources = tuple(replace(source, name=rename_text(source.name)) for source in data.sources)
        return replace(
            fitted,
            data=replace(data, groups=rename_groups(data.groups), sources=sources),
            groups=rename_groups(fitted.groups),
            unfitted=replace(unfitted, groups=rename_groups(unfitted.groups)),
        )

    def rename_comparison(comparison: Comparison) -> Result:
        return replace(
            comparison,
            differences=comparison.differences and rename_fitted(comparison.differences),
            skipped=[
                replace(row, group=rename_text(row.group), reason=rename_text(row.reason))
                for row in comparison.skipped
            ],
            matching_warnings=[
                replace(warning, message=rename_text(warning.message))
                for warning in comparison.matching_warnings
            ],
        )

    result = replace(result, fitted=rename_fitted(result.fitted))
    return result.dispatch(lambda _: result, rename_comparison)


def _shorten_paths(paths: set[str]) -> dict[str, str]:
    """Return the short name of each path that has one, longest path first."""
    names = {}
    for depth in range(1, max(map(len, paths), default=0)):
        names = {path: str(PurePath(*PurePath(path).parts[-depth:])) for path in paths}
        if len(set(names.values())) == len(set(map(PurePath, paths))):
            break
    return {path: names[path] for path in sorted(names, key=len)[::-1] if names[path] != path}
