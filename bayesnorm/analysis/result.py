"""What fits and comparisons have in common."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np

from bayesnorm.analysis.bounds import validate_statements
from bayesnorm.analysis.fitted_groups import FittedGroups
from bayesnorm.analysis.marginal import (
    FloatOrArray,
    Marginal,
    list_documented_names,
    squeeze_groups,
)
from bayesnorm.analysis.requirements import (
    Answer,
    UnmetRequirement,
    evaluate_statement,
    format_unmet_requirements,
)
from bayesnorm.analysis.sensitivity import (
    Refit,
    apply_sensitivity_rule,
    estimate_under_ar1,
    list_alternatives,
)
from bayesnorm.diagnostics.warnings import Diagnostic
from bayesnorm.errors import BadUsage, Refusal, format_names, quote_text, suggest_match
from bayesnorm.escaping import escape_control_characters
from bayesnorm.lazy_mapping import LazyMapping
from bayesnorm.numerics.arrays import Ints, Mask, Texts, array_dataclass
from bayesnorm.options.keyword_types import Seed
from bayesnorm.options.keywords import parse_keyword
from bayesnorm.options.schema import Settings
from bayesnorm.posterior.protocol import Distribution, Estimates
from bayesnorm.quantities import OPTIONAL_QUANTITIES, SPEC_QUANTITIES
from bayesnorm.report.export import export_notebook_html, export_result
from bayesnorm.statements import Statement, parse_statement
from bayesnorm.verdicts import combine_verdicts

if TYPE_CHECKING:
    from bayesnorm.analysis.comparison import Comparison
    from bayesnorm.analysis.fit import Fit
    from bayesnorm.analysis.plan import Plan

Output = TypeVar("Output")
RowQuantities = tuple[Ints, Mapping[str, Distribution]]  # row indices, and their quantities


class UnknownQuantityError(Refusal, AttributeError):
    """A quantity that the result's model or options do not give."""


class UnknownGroupError(Refusal, KeyError):
    """A label that has no result."""

    __str__ = Refusal.__str__  # KeyError would print the message's repr


@array_dataclass
class Result(ABC):
    """An immutable result, with a row for each group or comparison.

    The fields hold only the inputs. Everything else is computed on first access, and cached.

    Attributes
    ----------
    settings
        The options that it was made with.
    notes
        Remarks on how the data were read.
    fitted
        The data, the model and each group's posterior.
    """

    settings: Settings
    notes: tuple[str, ...]
    fitted: FittedGroups

    is_comparison: ClassVar[bool] = False

    @property
    def plan(self) -> "Plan | None":
        """This result, if it is a plan."""
        return None

    @abstractmethod
    def dispatch(
        self, on_fit: Callable[["Fit"], Output], on_comparison: Callable[["Comparison"], Output]
    ) -> Output:
        """Pass this result to the function for its type. Exporters cannot import the types."""

    @property
    @abstractmethod
    def labels(self) -> tuple[str, ...]:
        """The label of each row, by which the result is indexed."""

    @property
    @abstractmethod
    def units(self) -> Texts:
        """The unit of each row's data, or None."""

    @property
    @abstractmethod
    def available_quantities(self) -> Mapping[str, Distribution]:
        """The posterior of each quantity that the model and the options give, by name."""

    @property
    @abstractmethod
    def warnings(self) -> tuple[Diagnostic, ...]:
        """The warnings, each with a `code` and a `message`."""

    @property
    @abstractmethod
    def unmet_requirements(self) -> list[UnmetRequirement]:
        """The requirements that failed or are undecided."""

    @abstractmethod
    def flag_rows(self, test: Callable[["Fit"], Mask]) -> Mask:
        """Return the rows whose data include a group for which `test` is true."""

    @abstractmethod
    def refit_quantities(self, refit: Refit, rows: Ints) -> Iterable[RowQuantities]:
        """Compute the quantities under another model, for those of `rows` that it can fit."""

    @abstractmethod
    def select_rows(self, rows: Ints) -> Self:
        """Return the result of some rows."""

    @property
    @abstractmethod
    def _absent_labels(self) -> Mapping[str, str]:
        """The labels that were read but have no row, each with the reason."""

    @cached_property
    def quantities(self) -> Mapping[str, Distribution]:
        """The reported quantities. An optional one is reported if an option names it."""
        available = self.available_quantities
        omitted = set(OPTIONAL_QUANTITIES) - self.settings.requested_quantities
        return LazyMapping(
            (name for name in available if name not in omitted), available.__getitem__
        )

    @cached_property
    def estimates(self) -> Mapping[str, Estimates]:
        """The point and interval estimates of each reported quantity, by name."""
        return LazyMapping(self.quantities, lambda name: self._marginals[name].estimates)

    def get_displayed_estimates(self, name: str) -> Estimates:
        """Return what tables show of a quantity. They show no mode or HDI of capability."""
        marginal = self._marginals[name]
        return marginal.quantile_estimates if name in SPEC_QUANTITIES else marginal.estimates

    @cached_property
    @np.errstate(all="ignore")
    def answers(self) -> list[Answer]:
        """The answers to the statements on this result's quantities: `prob`, then `require`."""
        settings = self.settings
        return [
            self._evaluate_statement(statement, level)
            for statements, level in ((settings.prob, None), (settings.require, settings.level))
            for statement in statements
            if statement.quantity in self.quantities
        ]

    @property
    def row_answers(self) -> list[Answer]:
        """All the answers that bear on each row's verdict."""
        return self.answers

    @cached_property
    def verdicts(self) -> Texts | None:
        """Each row's verdict on all requirements together; None without requirements."""
        columns = [answer.verdicts for answer in self.row_answers if answer.verdicts is not None]
        return combine_verdicts(columns) if columns else None

    @property
    def checks_assumptions(self) -> bool:
        """Whether `met` can be withheld, which it is unless the user has named the normal model."""
        return self.settings.model != "normal"

    def describe_alternatives(self) -> list[str]:
        """Return each other model under which a requirement may have to be met, and when."""
        descriptions = (
            alternative.description
            for statement in self.settings.require
            for alternative in list_alternatives(self.fitted, statement)
            if alternative.is_applicable(self.fitted).any()
        )
        return list(dict.fromkeys(descriptions))

    def compute_requested(self) -> None:
        """Compute what the options ask for, so that any refusal is raised now."""
        _ = self.answers

    def _evaluate_statement(self, statement: Statement, level: float | None) -> Answer:
        answer = evaluate_statement(statement, self.quantities, self.units, level)
        return answer if level is None else apply_sensitivity_rule(answer, self)

    @cached_property
    @np.errstate(all="ignore")
    def if_autocorrelated(self) -> Mapping[str, Estimates]:
        """The location's estimates under ar1; NaN in rows without an autocorrelation warning."""
        return estimate_under_ar1(self)

    @cached_property
    def seed(self) -> int:
        """The seed of the draws: `seed`, or else a hash of the model and the data."""
        return self.fitted.derive_seed() if self.settings.seed is None else self.settings.seed

    @property
    def passed(self) -> bool:
        """Whether the requirements hold, so that the command line would exit with 0."""
        return not any(unmet.is_blocking for unmet in self.unmet_requirements)

    @np.errstate(all="ignore")
    def probability(self, statement: str) -> FloatOrArray:
        """Return the probability of a statement such as "mu > 110 ms" or "100 < y_new < 130"."""
        try:
            parsed = parse_statement(str(statement))
        except ValueError as error:
            raise BadUsage(str(error)) from None
        self._require_quantity(parsed.quantity)
        validate_statements([parsed], self.fitted)
        return squeeze_groups(
            evaluate_statement(parsed, self.available_quantities, self.units).probability
        )

    def get_marginal(self, name: str) -> Marginal:
        """Return the posterior of the quantity `name`."""
        self._require_quantity(name)
        return self._marginals[name]

    def to_dict(self) -> dict[str, Any]:
        """Return what `--format json` prints."""
        return dict(json.loads(self._export_text("json")))

    def to_csv(self) -> str:
        """Return a CSV row for each group or comparison, at full precision."""
        return self._export_text("csv")

    def to_markdown(self) -> str:
        """Return the report as GitHub-flavored Markdown."""
        return self._export_text("markdown")

    def to_html(self) -> str:
        """Return the report as a self-contained page, with the figure."""
        return self._export_text("html")

    def to_pandas(self) -> Any:
        """Return the rows of `to_csv` as a pandas DataFrame."""
        return self._build_table().to_pandas()

    def __array__(self, *_: object) -> None:
        """Refuse `pandas.DataFrame(result)`, which would otherwise iterate over the labels."""
        raise TypeError("a result is not an array. For its table, call to_pandas().")

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Export the rows of `to_csv` to polars, pandas or any other Arrow consumer."""
        return self._build_table().__arrow_c_stream__(requested_schema)

    @np.errstate(all="ignore")
    def _build_table(self) -> Any:
        from bayesnorm.report.csv import build_arrow_table

        return build_arrow_table(self)

    def _override_appearance(self, appearance: Mapping[str, Any]) -> Self:
        """Return this result with the `figures` keys in `appearance` set."""
        if not appearance:
            return self
        figures = parse_keyword("figures", asdict(self.settings.figures) | dict(appearance))
        return replace(self, settings=replace(self.settings, figures=figures))

    def _resolve_sampling(self, count: int | None, seed: "Seed") -> tuple[int, int]:
        """Return the arguments of `draws`, validated, or else their defaults."""
        count = self.settings.draws if count is None else parse_keyword("draws", count)
        return count, self.seed if seed is None else parse_keyword("seed", seed)

    def __dir__(self) -> list[str]:
        return [*list_documented_names(self), *self.available_quantities]

    def __len__(self) -> int:
        return len(self.units)

    def __iter__(self) -> Iterator[str]:
        return iter(self.labels)

    def __contains__(self, key: object) -> bool:
        return _join_keys(key) in self._row_indices

    def __getitem__(self, key: object) -> Self:
        """Return the result of one row, by its label or by a tuple of its keys."""
        label = _join_keys(key)
        if label in self._row_indices:
            return self.select_rows(np.array([self._row_indices[label]]))
        if reason := self._absent_labels.get(label):
            raise UnknownGroupError(f"there is no result for {quote_text(label)}: {reason}.")
        raise UnknownGroupError(
            f"there is no group {quote_text(label)}.{suggest_match(label, self.labels)} The groups "
            f"are {format_names(self.labels)}."
        )

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __repr__(self) -> str:
        report = self._export_text(self.settings.format).rstrip("\n")
        if self.settings.format != "text":
            return report
        remarks = [*self.warnings, *(f"note: {note}" for note in self.notes)]
        lines = map(
            str,
            [
                *([] if self.settings.quiet else remarks),
                *format_unmet_requirements(self.unmet_requirements),
            ],
        )
        messages = "\n".join(map(escape_control_characters, lines))
        return f"{report}\n\n{messages}" if messages else report

    @np.errstate(all="ignore")
    def _repr_html_(self) -> str:
        return export_notebook_html(self)

    @np.errstate(all="ignore")
    def _export_text(self, output_format: str) -> str:
        chunks = export_result(self, output_format)
        return "".join(chunk if isinstance(chunk, str) else chunk.decode() for chunk in chunks)

    def _require_quantity(self, name: str) -> None:
        if name not in self.available_quantities:
            raise UnknownQuantityError(
                f"this result has no {name}, which needs other options or another model. It has "
                f"{', '.join(self.available_quantities)}."
            )

    @cached_property
    def _marginals(self) -> Mapping[str, Marginal]:
        quantities, level = self.available_quantities, self.settings.level
        return LazyMapping(quantities, lambda name: Marginal(name, quantities[name], level))

    @cached_property
    def _row_indices(self) -> Mapping[str, int]:
        return {label: index for index, label in enumerate(self.labels)}


def _join_keys(key: object) -> str:
    return " / ".join(map(str, key)) if isinstance(key, tuple) else str(key)


class QuantityAttribute:
    """A descriptor that returns the `Marginal` of the quantity that it is named for."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, result: Result | None, owner: type | None = None) -> Marginal:
        return self if result is None else result.get_marginal(self._name)  # type: ignore[return-value]
