"""Mutation testing: each small fault in a verdict, an exit status or an export must fail a test.

The tests run once, to record the lines that each executes. Then a forked process applies each
mutant in memory, and runs the tests that reach it until one fails. A mutant that none detects
needs a test, the deletion of its code, or an entry in exclusions.toml.

Arguments select the mutants whose names contain one of them. The exit status is 1 if any survives.
"""

import gc
import importlib
import multiprocessing
import os
import signal
import sys
import threading
import time
import tomllib
from collections import defaultdict
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

from tests.mutation.mutants import apply_mutant, generate_mutants
from tests.support import ROOT

RULES = "tests/analysis/test_verdict_rules.py"
ALTERNATIVES = "tests/analysis/test_alternative_models.py"
STATUSES = "tests/cli/test_exit_status.py"
EXPORTS = "tests/report/test_export_values.py"
# The tests of each module. They must call it in their own process, and not during collection.
TEST_FILES = {
    "bayesnorm.verdicts": [RULES],
    "bayesnorm.analysis.requirements": [RULES],
    "bayesnorm.analysis.sensitivity": [ALTERNATIVES],
    "bayesnorm.analysis.comparison": [RULES, ALTERNATIVES, EXPORTS],
    "bayesnorm.analysis.fit": [RULES, ALTERNATIVES, EXPORTS],
    "bayesnorm.analysis.result": [RULES, ALTERNATIVES, EXPORTS],
    "bayesnorm.diagnostics.capability": [RULES],
    "bayesnorm.cli.actions": [STATUSES],
    "bayesnorm.cli.main": [STATUSES],
    "bayesnorm.report.csv": [EXPORTS],
    "bayesnorm.report.json": [EXPORTS],
}
TIMEOUT_SECONDS = 60
# The exit status of a child in which a test failed. Any other error is the runner's own.
KILLED = 10


def load_exclusions():
    """Return the patterns of exclusions.toml: each is a mutant's name, or a prefix and `*`."""
    document = tomllib.loads(Path(__file__).with_name("exclusions.toml").read_text("utf-8"))
    return [pattern for entry in document["exclusion"] for pattern in entry["mutants"]]


def matches_pattern(name, pattern):
    return name.startswith(pattern[:-1]) if pattern.endswith("*") else name == pattern


class MutationPlugin:
    """A pytest plugin that replaces the test loop."""

    def __init__(self, mutants):
        self.mutants, self.survivors = mutants, []
        self.covered_lines = {}  # by test, the (file name, line) pairs that it executes
        self.durations = {}
        self.last_kills = defaultdict(dict)  # by definition and test, the index of a mutant
        self.is_child = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call):
        if self.is_child and call.excinfo is not None:
            os._exit(KILLED)  # before pytest spends time on a traceback

    def pytest_runtestloop(self, session):
        for item in session.items:
            self.record_coverage(item)
        if session.testsfailed:
            return True
        gc.freeze()  # A collection in a child would copy every page.
        terminal = session.config.get_terminal_writer()
        terminal.line()
        for index, mutant in enumerate(self.mutants):
            if killer := self.find_failing_test(mutant):
                self.last_kills[mutant.definition][killer] = index
            else:
                self.survivors.append(mutant)
                terminal.line(f"survived, line {mutant.node.lineno}: {mutant.name}")
                terminal.flush()
        return True

    def record_coverage(self, item):
        file_names = {mutant.module.__file__ for mutant in self.mutants}
        lines = self.covered_lines[item] = set()

        def trace_frame(frame, event, argument):
            if frame.f_code.co_filename not in file_names:
                return None
            lines.add((frame.f_code.co_filename, frame.f_lineno))
            return trace_frame

        start = time.process_time()
        threading.settrace(trace_frame)
        sys.settrace(trace_frame)
        item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        sys.settrace(None)
        threading.settrace(None)
        self.durations[item] = time.process_time() - start

    def find_failing_test(self, mutant):
        """Return a test that fails or times out under `mutant`, or None."""
        lines = {(mutant.module.__file__, line) for line in mutant.lines}
        paths = {ROOT / name for name in TEST_FILES[mutant.module.__name__]}
        items = [
            item
            for item, covered_lines in self.covered_lines.items()
            if item.path in paths and lines & covered_lines
        ]
        # The test that detected the previous mutant of a definition is likely to detect this one.
        last_kills = self.last_kills[mutant.definition]
        items.sort(key=lambda item: (-last_kills.get(item, -1), self.durations[item]))
        context = multiprocessing.get_context("fork")
        current_index = context.RawValue("i", 0)
        process = context.Process(target=self.run_tests, args=(mutant, items, current_index))
        process.start()
        process.join()
        if process.exitcode not in (0, KILLED, -signal.SIGALRM):
            raise RuntimeError(f"the process of {mutant.name} ended with {process.exitcode}")
        return items[current_index.value] if process.exitcode else None

    def run_tests(self, mutant, items, current_index):
        apply_mutant(mutant)
        self.is_child = True
        signal.alarm(TIMEOUT_SECONDS)
        for current_index.value, item in enumerate(items):
            runtestprotocol(item, log=False)


def run_mutation_tests(selectors):
    modules = map(importlib.import_module, TEST_FILES)
    mutants = [mutant for module in modules for mutant in generate_mutants(module)]
    excluded_names, stale_patterns = set(), []
    for pattern in load_exclusions():
        names = {mutant.name for mutant in mutants if matches_pattern(mutant.name, pattern)}
        excluded_names |= names
        if not names:
            stale_patterns.append(pattern)
    plugin = MutationPlugin(
        [
            mutant
            for mutant in mutants
            if mutant.name not in excluded_names
            and any(selector in mutant.name for selector in selectors or [""])
        ]
    )
    options = ["-q", "--assert=plain", "-p", "no:cacheprovider"]
    names = {name for mutant in plugin.mutants for name in TEST_FILES[mutant.module.__name__]}
    if not names:
        return f"no mutant's name contains any of {selectors}"
    if status := pytest.main([*options, *(str(ROOT / name) for name in sorted(names))], [plugin]):
        return status
    for pattern in stale_patterns:
        print(f"exclusions.toml matches no mutant with: {pattern}")
    survivor_count, excluded_count = len(plugin.survivors), len(excluded_names)
    print(f"{survivor_count} of {len(plugin.mutants)} mutants survived; {excluded_count} excluded")
    return int(bool(plugin.survivors or stale_patterns))


if __name__ == "__main__":
    sys.exit(run_mutation_tests(sys.argv[1:]))
