"""The Python API: `fit`, `check`, `compare` and `plan`."""

import os
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, Unpack

from bayesnorm.analysis.comparison import Comparison
from bayesnorm.analysis.fit import Check, Fit
from bayesnorm.analysis.marginal import Marginal
from bayesnorm.analysis.pipeline import Pipeline, compare_fits, reuse_fit
from bayesnorm.analysis.plan import Plan, build_plan
from bayesnorm.errors import Refusal, quote_text
from bayesnorm.options import keyword_types
from bayesnorm.options.keywords import add_keyword_signature, parse_keywords
from bayesnorm.options.schema import Settings, list_options
from bayesnorm.reading.options import NamedData

__all__ = ["Check", "Comparison", "Fit", "Marginal", "Plan", "check", "compare", "fit", "plan"]


@add_keyword_signature
def fit(data: Any = None, **options: Unpack[keyword_types.FitKeywords]) -> Fit:
    """Compute the posterior of the mean and sd of some values, or of each of their groups.

    Parameters
    ----------
    data
        A sequence, an array, a pandas or polars Series or frame, a dict of columns, a path, or an
        Arrow stream such as a DuckDB query.
        It is omitted if `n`, `mean` and `sd` summarize the values.
    **options
        The command line's options, with a list for a repeatable one. The main ones are:

        - ``column``, ``by``, ``where``: the values, their groups, and conditions on rows
        - ``log``: model the logarithms
        - ``model``, ``batch``, ``rounded``: "t" for outliers or "ar1" for drift; batches; rounding
        - ``level``: the probability of each interval and requirement (0.95)
        - ``prob``, ``require``: statements such as "mu > 110"
        - ``lsl``, ``usl``, ``coverage``: spec limits; the proportion within tolerance limits
        - ``mu0``, ``kappa0``, ``nu0``, ``sigma0`` or ``prior_from``: a prior, or an earlier fit

    Returns
    -------
    Fit

    Raises
    ------
    Refusal
        If the data or the options are invalid.
    """
    sources = [] if data is None else [_make_source(data, "data")]
    return Pipeline(_build_settings("fit", sources, options)).run_fit()


@add_keyword_signature
def check(data: Any, **options: Unpack[keyword_types.CheckKeywords]) -> Check:
    """Fit the normal model, run posterior predictive checks and find outliers.

    Parameters
    ----------
    data, **options
        As for `fit`.

    Returns
    -------
    Check

    Raises
    ------
    Refusal
        If the data or the options are invalid.
    """
    return Pipeline(_build_settings("check", [_make_source(data, "data")], options)).run_check()


@add_keyword_signature
def compare(*data: Any, **options: Unpack[keyword_types.CompareKeywords]) -> Comparison:
    """Compare each group with a baseline, which is the first unless `baseline` names another.

    Parameters
    ----------
    *data
        Two or more fits, or data sets of the types that `fit` takes; one dict of them; or one
        table, with `by` or several `column` names.
        Fits and data sets that have groups are matched label by label.
    **options
        As for `fit`, and ``baseline``, ``within``, ``paired``, ``pair_by`` and ``equal_variance``.

    Returns
    -------
    Comparison

    Raises
    ------
    Refusal
        If the data or the options are invalid.
    """
    return _compare_sources("compare", data, options)


@add_keyword_signature
def plan(*data: Any, **options: Unpack[keyword_types.PlanKeywords]) -> Plan:
    """Find how many more values, for each group, will probably decide a requirement.

    Parameters
    ----------
    *data
        A fit; or as for `fit`, or as for `compare`.
    **options
        As for those, with ``require`` or ``margin``, and ``assurance`` or ``additional_n``.

    Returns
    -------
    Plan

    Raises
    ------
    Refusal
        If the data or the options are invalid.
    """
    settings = _build_settings("plan", [_make_source(source, "data") for source in data], options)
    if settings.implies_comparison:
        return build_plan(_compare_sources("plan", data, options))
    if data and isinstance(data[0], Fit):
        return build_plan(reuse_fit(data[0], settings))
    return build_plan(Pipeline(settings).run_fit())


def _compare_sources(function: str, data: Sequence[Any], options: Mapping[str, Any]) -> Comparison:
    is_table = any(options.get(name) for name in ("column", "all_columns", "by", "stats"))
    if len(data) != 1:
        sources = list(map(_make_source, data, _choose_names(data)))
    elif isinstance(data[0], Mapping) and not is_table:
        sources = [_make_source(values, str(name)) for name, values in data[0].items()]
    else:
        sources = [_make_source(data[0], "data")]
    fits = {
        source.name: source.data
        for source in sources
        if isinstance(source, NamedData) and isinstance(source.data, Fit)
    }
    if fits:
        if len(fits) < len(sources):
            raise Refusal("only some of the arguments are fits. Give all fits, or all data.")
        model = next(iter(fits.values())).settings
        inherited = {
            name: getattr(model, name) for name in list_options("model") if model.is_set(name)
        }
        return compare_fits(fits, _build_settings(function, sources, {**inherited, **options}))
    settings = _build_settings(function, sources, options)
    if settings.paired and settings.pair_by is None:
        _require_aligned_indexes([source for source in sources if isinstance(source, NamedData)])
    return Pipeline(settings).run_comparison()


def _build_settings(function: str, sources: Sequence[Any], options: Mapping[str, Any]) -> Settings:
    if isinstance(options.get("prior_from"), Fit):
        options = {**options, "prior_from": options["prior_from"].to_dict()}
    return parse_keywords(function, sources, options)


def _make_source(data: Any, name: str) -> str | NamedData:
    return os.fsdecode(data) if isinstance(data, str | os.PathLike) else NamedData(name, data)


def _choose_names(data_sets: Sequence[Any]) -> list[str]:
    """Return the names of the Series if they are distinct, and otherwise numbers from 1."""
    names = [getattr(data, "name", None) for data in data_sets]
    if all(isinstance(name, str) and name for name in names) and len(set(names)) == len(names):
        return list(map(str, names))
    return [str(number) for number in range(1, len(names) + 1)]


def _require_aligned_indexes(sources: list[NamedData]) -> None:
    """Refuse to pair pandas rows by position if their indexes pair them differently.

    A frame's integer index is usually left over from filtering, and identifies nothing.
    """
    indexes = [
        (source.name, source.data.index)
        for source in sources
        if hasattr(getattr(source.data, "index", None), "nlevels")
        and (source.data.ndim == 1 or source.data.index.dtype.kind != "i")
    ]
    for (left_name, left), (right_name, right) in pairwise(indexes):
        levels = map(_is_misaligned, _list_id_levels(left), _list_id_levels(right))
        if len(left) == len(right) and any(levels):
            raise Refusal(
                f"paired=True pairs rows in order, but the indexes of {quote_text(left_name)} and "
                f"{quote_text(right_name)} do not line up. Pair by an index of ids with "
                "compare(*a.align(b), ...), or by order with reset_index(drop=True)."
            )


def _is_misaligned(left: Any, right: Any) -> bool:
    """Return whether two indexes share most of their ids, and yet are not equal."""
    if left.nlevels != right.nlevels or not left.is_unique:
        return False
    return bool(2 * left.isin(right).sum() > len(left) and not left.equals(right))


def _list_id_levels(index: Any) -> list[Any]:
    """Return a pandas index and, of a MultiIndex, each level that is unique."""
    levels = map(index.get_level_values, range(index.nlevels)) if index.nlevels > 1 else ()
    return [index, *(level for level in levels if level.is_unique)]
