"""The API's keywords, with their types. A test keeps their names and choices equal to the schema.

A keyword that is None is not given. An `Amount` may be text, to carry a unit or exact digits.
"""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, SupportsFloat, SupportsIndex, TypeAlias, TypedDict

import numpy as np

if TYPE_CHECKING:
    from bayesnorm.analysis.fit import Fit

Seed: TypeAlias = "int | np.random.Generator | np.random.RandomState | None"
Switch = bool | None
Text = str | None
Texts = Iterable[str] | None
Integer = SupportsIndex | None
Number = SupportsFloat | None
Amount = Number | str
Label = Integer | str
Labels = Label | Iterable[Label]
QuantityName = Literal["arithmetic_mean", "cv", "effect_size"]
FigureName = Literal["joint", "factored", "mixture", "predictive", "prior", "groups", "result"]


class CheckKeywords(TypedDict, total=False):
    """The keywords of `check`, which the other functions also take."""

    column: Labels
    all_columns: Switch
    same_unit: Switch
    by: Labels
    where: Texts
    left_censored: Texts
    right_censored: Texts
    detection_limit: Amount

    log: Switch
    model: Literal["normal", "t", "ar1", None]
    df: Number
    batch: Label
    se: Label
    tau_prior: Literal["jeffreys", "uniform", None]
    rounded: Number

    mu0: Amount
    kappa0: Number
    nu0: Number
    sigma0: Number
    prior_from: "Fit | str | os.PathLike[str] | dict[str, Any] | None"
    allow_repeated_data: Switch

    level: Amount
    prob: Texts
    quantity: QuantityName | Iterable[QuantityName] | None
    coverage: Amount
    lsl: Amount
    usl: Amount
    zero_boundary: Switch
    require: Texts
    undecided: Literal["fail", "pass", None]

    format: Literal["text", "json", "csv", "markdown", "html", None]
    title: Text
    quiet: Switch
    draws: Integer
    seed: "Seed"
    figure: FigureName | Iterable[FigureName] | None
    figures: Mapping[str, object] | None
    dpi: Integer

    skip: Integer
    skip_footer: Integer
    header: Switch
    delimiter: Text
    decimal: Text
    encoding: Text
    na: Labels | float
    sheet: Label
    stats: Switch


class FitKeywords(CheckKeywords, total=False):
    """The keywords of `fit`."""

    n: Integer
    mean: Amount
    sd: Number


class CompareKeywords(CheckKeywords, total=False):
    """The keywords of `compare`."""

    baseline: object
    within: Labels
    paired: Switch
    pair_by: Label
    equal_variance: Switch


class PlanKeywords(FitKeywords, CompareKeywords, total=False):
    """The keywords of `plan`."""

    margin: Amount
    assurance: Amount
    additional_n: Integer


KEYWORDS = {
    "fit": FitKeywords,
    "check": CheckKeywords,
    "compare": CompareKeywords,
    "plan": PlanKeywords,
}
