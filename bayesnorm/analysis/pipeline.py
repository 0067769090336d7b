"""Settings become a result: read, fit and answer. The commands and the Python API share this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from bayesnorm.analysis.bounds import (
    validate_model_options,
    validate_statements,
    validate_zero_limits,
)
from bayesnorm.analysis.fit import Check, Fit
from bayesnorm.analysis.fitted_groups import FittedGroups, Prior, fit_groups
from bayesnorm.analysis.result import Result
from bayesnorm.bounds import Bound
from bayesnorm.data.dataset import Dataset, Groups
from bayesnorm.data.statistics import SampleStatistics
from bayesnorm.errors import Refusal, format_command, format_option
from bayesnorm.numerics.double_float import DoubleFloat
from bayesnorm.options.schema import OPTIONS, Settings
from bayesnorm.posterior.models import select_model
from bayesnorm.posterior.normal import NormalInvChi2
from bayesnorm.reading.array import read_array
from bayesnorm.reading.options import ReadOptions
from bayesnorm.reporter import StatusReporter

if TYPE_CHECKING:
    from bayesnorm.analysis.comparison import Comparison

_READ_OPTION_NAMES = [option.name for option in fields(ReadOptions) if option.name in OPTIONS]
# These name a model or batches, or need a model other than that of batches.
_OPTIONS_EXCLUDING_FILE_BATCHES = (
    *("model", "batch", "se", "rounded", "paired", "pair_by", "equal_variance"),
    *("sigma0", "prior_from"),
)

ResultType = TypeVar("ResultType", bound=Result)


@dataclass(frozen=True)
class Pipeline:
    """One analysis of the data that `settings` names."""

    settings: Settings
    reporter: StatusReporter = field(default_factory=StatusReporter)

    @np.errstate(all="ignore")
    def run_fit(self, sketch: bool = True) -> Fit:
        """Fit the data. With `sketch`, a sample of the values is kept for figures."""
        fitted = self._read_and_fit(_build_read_options(self.settings, sketch))
        fitted.require_posterior()
        return _finish_result(
            Fit(_add_file_batches(self.settings, fitted.data), (), fitted), self.reporter.notes
        )

    def run_check(self) -> Check:
        """Fit the normal model, for posterior predictive checks."""
        fit = self.run_fit()
        fit.fitted.require_conjugate(format_command("check"))
        if fit.fitted.data.sketch is None:
            raise Refusal(f"{format_command('check')} needs the values, not their mean and sd.")
        return Check(fit.settings, fit.notes, fit.fitted)

    @np.errstate(all="ignore")
    def run_comparison(self, sketch: bool = True) -> "Comparison":
        """Compare each group with its baseline. With `sketch`, values are kept for figures."""
        from bayesnorm.analysis.comparison_builder import build_comparison
        from bayesnorm.analysis.matching import Matching

        settings, pairs = self.settings, None
        options = replace(_build_read_options(settings, sketch), is_comparison=True)
        if settings.is_paired:
            from bayesnorm.reading.pipeline import read_pairs

            pairs = read_pairs(
                settings.data,
                options,
                self.reporter,
                lambda groups: Matching(groups, settings.baseline).list_sets(),
            )
        fitted = self._read_and_fit(options) if pairs is None else self._fit_data(pairs.series)
        settings = _add_file_batches(settings, fitted.data)
        return _finish_result(build_comparison(fitted, settings, pairs), self.reporter.notes)

    def run_plan(self) -> Result:
        """Fit or compare the present values, and forecast the verdicts after more."""
        from bayesnorm.analysis.plan import build_plan

        run_analysis = self.run_comparison if self.settings.implies_comparison else self.run_fit
        return build_plan(run_analysis(sketch=False))

    def _read_and_fit(self, options: ReadOptions) -> FittedGroups:
        if self.settings.prior_from is None:
            return self._fit_data(self._load_dataset(options), _build_prior(self.settings))
        from bayesnorm.analysis.prior_chain import PriorChain

        # The chain comes first, so that a bad summary does not wait for a long read.
        chain = PriorChain(self.settings)
        data = self._load_dataset(replace(options, prefix_lengths=chain.list_batch_sizes()))
        chain.validate_data(data)
        select_model(self.settings, data).require_conjugate(format_option("prior_from"))
        return self._fit_data(chain.add_history(data), chain.prior)

    def _fit_data(self, data: Dataset, prior: Prior | None = None) -> FittedGroups:
        model = select_model(_add_file_batches(self.settings, data), data)
        return fit_groups(data, model, prior, self.settings.equal_variance)

    def _load_dataset(self, options: ReadOptions) -> Dataset:
        sources = self.settings.data
        if not sources:
            return _build_summary_dataset(self.settings)
        if len(sources) == 1 and (data := read_array(sources[0], options)):
            return data
        from bayesnorm.reading.pipeline import read_dataset

        return read_dataset(sources, options, self.reporter)


@np.errstate(all="ignore")
def compare_fits(fits: Mapping[str, Fit], settings: Settings) -> "Comparison":
    """Compare fits by name, under the model and the priors that they were made with."""
    from bayesnorm.analysis.comparison_builder import build_comparison
    from bayesnorm.analysis.merging import inherit_model_options, merge_fits

    settings = inherit_model_options(list(fits.values()), settings)
    comparison = build_comparison(merge_fits(fits, settings), settings)
    return _finish_result(comparison)


def reuse_fit(fit: Fit, settings: Settings) -> Fit:
    """Ask the questions in `settings` of an existing posterior."""
    from bayesnorm.analysis.merging import inherit_model_options

    fitted = replace(fit.fitted, groups=fit.fitted.groups.drop_out_of_spec_counts())
    return _finish_result(Fit(inherit_model_options([fit], settings), (), fitted))


def _add_file_batches(settings: Settings, data: Dataset) -> Settings:
    """Set `batch` if the reader made a batch of each file in a directory."""
    return settings if data.batches is None else replace(settings, batch=settings.batch or "file")


def _finish_result(result: ResultType, notes: Sequence[str] = ()) -> ResultType:
    """Attach the notes, and raise now any refusal that the lazy attributes would raise later."""
    # A result keeps no reference to its caller's data.
    settings = replace(result.settings, data=(), prior_from=None)
    result = replace(result, settings=settings, notes=tuple(notes))
    validate_statements(settings.statements, result.fitted)
    validate_model_options(settings, result.fitted)
    validate_zero_limits(result.fitted, settings)
    result.compute_requested()
    return result


def _build_read_options(settings: Settings, sketch: bool) -> ReadOptions:
    options = {name: getattr(settings, name) for name in _READ_OPTION_NAMES}
    limits = [limit for limit in (settings.lsl, settings.usl) if limit is not None]
    bounds = [*limits, *(bound for statement in settings.statements for bound in statement.bounds)]
    return ReadOptions(
        **options,
        is_gate=bool(settings.require),
        may_be_paired=not ("paired" in settings.given or settings.pair_by or settings.batch),
        may_batch_files=not any(map(settings.is_set, _OPTIONS_EXCLUDING_FILE_BATCHES)),
        needs_unit=any(isinstance(bound, Bound) and bound.unit for bound in bounds),
        # Pairing drops rows after the scan, so there the sketch gives the count out of spec.
        sketch=sketch or (settings.is_paired and bool(limits)),
        keep_values=select_model(settings).needs_values,
    )


def _build_summary_dataset(settings: Settings) -> Dataset:
    n, sd = np.array([[settings.n], [settings.sd or 0]], dtype=float)
    mean = DoubleFloat.from_value(np.nan if settings.mean is None else settings.mean)
    statistics = SampleStatistics.from_summaries(n, mean, sd)
    return Dataset(Groups.from_statistics([""], statistics), log=settings.log)


def _build_prior(settings: Settings) -> Prior | None:
    if settings.nu0 is None or settings.sigma0 is None:
        return None
    mu0, kappa0 = settings.mu0 or 0, settings.kappa0 or 0
    return Prior(NormalInvChi2.from_scalars(mu0, kappa0, settings.nu0, settings.sigma0))
