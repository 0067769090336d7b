"""Outputs lose no update, and reveal nothing that their predecessors did not."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import bayesnorm
from bayesnorm.cli import actions
from bayesnorm.figures import render

UPDATE = ("sample", "--prior-from", "chain/summary.json", "-o", "chain")
CONTROL_CHARACTER = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


def get_count():
    return json.loads(Path("chain/summary.json").read_text())["posterior"]["kappa_n"]


def test_an_update_is_refused_if_another_one_came_between(cli, monkeypatch):
    cli("sample", "-o", "chain", stdin="1\n2\n4\n")
    Path("other.txt").write_text("3\n5\n")
    write_files = actions.write_files

    def write_after_other_update(*arguments):
        subprocess.run([sys.executable, "-m", "bayesnorm", *UPDATE, "other.txt"], check=True)
        return write_files(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(actions, "write_files", write_after_other_update)
        completed = cli(*UPDATE, stdin="7\n8\n9\n6\n")
    assert (completed.status, completed.out, get_count()) == (1, "", 5)
    assert "run this command again" in completed.err
    assert cli(*UPDATE, stdin="7\n8\n9\n6\n").status == 0 and get_count() == 9


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_run_that_cannot_print_does_not_advance_the_chain(cli):
    cli("sample", "-o", "chain", stdin="1\n2\n4\n")
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "bayesnorm", *UPDATE]
        completed = subprocess.run(command, input=b"3\n5\n", stdout=full, stderr=subprocess.PIPE)
    assert (completed.returncode, get_count()) == (1, 3)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_a_replaced_file_keeps_its_mode(cli, mode):
    cli("sample", "-o", "chain", stdin="1\n2\n4\n")
    Path("chain/summary.json").chmod(mode)
    cli(*UPDATE, stdin="3\n5\n")
    assert (Path("chain/summary.json").stat().st_mode & 0o777, get_count()) == (mode, 5)


@pytest.mark.parametrize(
    "options", [{"by": "name"}, {"by": "name", "paired": True}, {"where": "name = a"}]
)
def test_pages_and_comments_hold_no_directory(tmp_path, monkeypatch, options):
    paths = [tmp_path / "private" / ("x" * 90) / side / "times.csv" for side in ("old", "new")]
    rows = ["a,1\na,2\na,4\nb,1\nb,3\nc,1\n", "a,2\na,5\na,4\nc,2\n"]
    for path, text in zip(paths, rows, strict=True):
        path.parent.mkdir(parents=True)
        path.write_text(f"Title\nname,t\n{text}")
    charts = []
    monkeypatch.setattr(render, "render_image", lambda chart, *_: charts.append(chart) or b"")
    fit, comparison = bayesnorm.fit(paths[0], by="name"), bayesnorm.compare(*paths, **options)
    for result, name in ((fit, "times.csv"), (comparison, "old/times.csv")):
        for text in (result.to_html(), result.to_markdown()):
            assert name in text and not re.search(f"xxx|private|{tmp_path.parts[1]}/", text)
    assert "xxx" not in repr([panel.y.row_labels for chart in charts for panel in chart.panels])
    assert "xxx" not in repr([(chart.title, chart.legend_labels) for chart in charts])
    assert comparison.to_csv().count(str(paths[1]))


@pytest.mark.parametrize("output_format", ["text", "markdown", "csv"])
@pytest.mark.parametrize(
    "command",
    [
        "summary {0} --column 2",
        "check {0} --by 1",
        "summary {0} --batch 1 --usl 99",
        "compare {0} {0} --by 1",
        "compare {0} --by 1",
        "plan {0} --by 1 --margin 0.5",
        "plan {0} --by 1 --require difference>0",
    ],
)
def test_control_characters_do_not_reach_the_terminal(cli, command, output_format):
    name = "a\x1b]0;x\x07.csv"
    rows = "".join(f"g\x1b[{index % 2}m\x9b,{index * 7 % 11}\n" for index in range(8))
    Path(name).write_text(f"k\x1b[2J,y\x1b[31m\u202e\n{rows}", encoding="utf-8")
    completed = cli(*command.format(name).split(), "--format", output_format)
    assert completed.status == 0
    assert not CONTROL_CHARACTER.search(completed.out + completed.err)
