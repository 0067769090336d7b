"""What each command does with its result: the files, standard output and standard error."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bayesnorm.analysis.fit import Fit
from bayesnorm.analysis.pipeline import Pipeline
from bayesnorm.analysis.requirements import format_unmet_requirements
from bayesnorm.analysis.result import Result
from bayesnorm.appearance import FIGURES, IMAGE_FORMATS
from bayesnorm.cli.console import Console
from bayesnorm.cli.output_directory import OutputFiles, get_file_version, write_files
from bayesnorm.errors import Refusal, format_names
from bayesnorm.options.schema import Settings
from bayesnorm.posterior.models import select_model
from bayesnorm.report.export import Chunks, export_json, export_result

if TYPE_CHECKING:
    from bayesnorm.figures.charts.chart import Chart
    from bayesnorm.figures.pool import Renderer

REQUIREMENT_NOT_MET = 3
_LARGE_FILE_BYTES = 10**7
_MAX_NAMED_FILES = 8


class CommandRunner:
    """Runs one command. `render` is None if the command draws no figure."""

    def __init__(self, settings: Settings, console: Console, render: "Renderer | None") -> None:
        self.settings = settings
        self.console = console
        self.render = render
        self._prior_version = get_file_version(str(settings.prior_from))

    # NaN and infinity stand for what does not exist, so numpy's warnings about them are noise.
    @np.errstate(all="ignore")
    def run_command(self, command: str) -> int:
        """Run `command`, and return its exit status."""
        settings = self.settings
        pipeline = Pipeline(settings, self.console)
        result: Result
        if command == "plot":
            return self._plot_figures(pipeline)
        if command == "plan":
            result = pipeline.run_plan()
        elif command == "check":
            result = pipeline.run_check()
        elif command == "compare":
            result = pipeline.run_comparison(sketch=self.render is not None)
        else:
            result = pipeline.run_fit(self._needs_sketch())
            if command != "summary":
                return self._write_sample(result, with_figures=command == "run")
        stdout = export_result(result, settings.format, self.render)
        if settings.out and command != "summary":
            from bayesnorm.figures.catalog import build_main_chart

            figure = self._render_files({command: build_main_chart(result)}, result)
            self._write_files(figure | {f"{command}.json": export_json(result)}, stdout)
            stdout = ()
        return self._report_outcome(result, stdout)

    def _write_sample(self, fit: Fit, with_figures: bool) -> int:
        from bayesnorm.report.csv import export_draws

        count = self.settings.draws
        draws = export_draws(fit.fitted, fit.iterate_draws(count, fit.seed), count)
        if self.settings.out == "-":
            return self._report_outcome(fit, draws)
        figures = self._render_posterior(fit) if with_figures else {}
        stdout = export_result(fit, self.settings.format, self.render)
        self._write_files(figures | {"draws.csv": draws, "summary.json": export_json(fit)}, stdout)
        self._note_stale_figures(fit)
        return self._report_outcome(fit, ())

    def _plot_figures(self, pipeline: Pipeline) -> int:
        from bayesnorm.analysis.saved_run import load_saved_run

        path = self.settings.output_directory / "summary.json"
        if self.settings.has_data:
            fit = pipeline.run_fit(self._needs_sketch())
            self._write_files(self._render_posterior(fit))
            with suppress(Refusal):  # A missing or damaged summary is no reason to fail here.
                self._note_stale_figures(load_saved_run(str(path), Settings()))
            return self._report_outcome(fit, ())
        if not path.is_file():
            raise Refusal(
                f"there is no DATA, and no saved run in {path}. Either name the data, as in "
                "'bayesnorm plot data.csv', or save a run first with 'bayesnorm sample data.csv'."
            )
        fit = load_saved_run(str(path), self.settings)
        self.console.add_note(f"drawing the run saved in {path}")
        self._write_files(self._render_posterior(fit))
        self.console.print_remarks([])
        return 0

    def _needs_sketch(self) -> bool:
        """Return whether a figure may show the values, so that a sketch of them must be kept."""
        settings = self.settings
        if self.render is None:
            return False
        if settings.format == "html" or settings.figure:
            return settings.format == "html" or "result" in settings.figure
        # Censored values select a model whose default figures show them, but are known only after
        # reading. Sketching a large file on that chance would double the time to read it.
        size = sum(os.path.getsize(path) for path in settings.data if os.path.isfile(path))
        return size < _LARGE_FILE_BYTES or not select_model(settings).is_conjugate

    def _render_posterior(self, fit: Fit) -> OutputFiles:
        from bayesnorm.figures.catalog import build_fit_charts

        return self._render_files(build_fit_charts(fit, self.settings.figure), fit)

    def _render_files(self, charts: Mapping[str, "Chart"], result: Result) -> OutputFiles:
        assert self.render is not None
        images = self.render(charts, self.settings.image_format, result.settings.dpi)
        return {name: [image] for name, image in images.items()}

    def _write_files(self, files: OutputFiles, stdout: Chunks = ()) -> None:
        """Write `files` and print `stdout`. A failure to print leaves earlier outputs unchanged."""
        settings, prior_path = self.settings, str(self.settings.prior_from)
        targets = {os.path.realpath(settings.output_directory / name) for name in files}
        is_update = os.path.realpath(prior_path) in targets

        def require_unchanged_prior() -> None:
            if is_update and get_file_version(prior_path) != self._prior_version:
                raise Refusal(
                    f"another run replaced {prior_path} after this one read it, and its data would "
                    "be lost. Nothing was written; run this command again."
                )

        inputs = (*settings.data, *filter(None, [settings.config]))
        write_files(
            settings.output_directory,
            files,
            inputs,
            require_unchanged_prior,
            partial(self.console.print_result, stdout),
        )
        listing = ", ".join(files) if len(files) <= _MAX_NAMED_FILES else f"{len(files)} files"
        self.console.add_note(f"wrote {listing} in {settings.output_directory}")

    def _note_stale_figures(self, fit: Fit) -> None:
        """Name the figures in the output directory that another run than `fit` has left."""
        directory = self.settings.output_directory
        paths = [
            path
            for path in sorted(directory.iterdir())
            if path.stem.split("-")[0] in FIGURES
            and path.suffix[1:] in IMAGE_FORMATS
            and path.is_file()
        ]
        if not paths:
            return
        from bayesnorm.figures.catalog import compute_run_code

        run_id, stale = f"bayesnorm run {compute_run_code(fit)}".encode(), []
        for path in paths:
            with suppress(OSError):
                content = path.read_bytes()
                if b"bayesnorm run " in content and run_id not in content:
                    stale.append(path.name)
        if stale:
            self.console.add_note(
                f"{format_names(stale)} in {directory}: from another run, not the one in "
                "summary.json. 'bayesnorm plot' draws that one, and 'bayesnorm run' rewrites all "
                "the files."
            )

    def _report_outcome(self, result: Result, stdout: Chunks) -> int:
        self.console.print_result(stdout)
        self.console.print_remarks(result.warnings)
        for line in format_unmet_requirements(result.unmet_requirements):
            self.console.print_message(line)
        return 0 if result.passed else REQUIREMENT_NOT_MET
