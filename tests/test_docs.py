"""The docs say what the program does. Running this module rewrites their generated parts."""

import doctest
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import fields
from pathlib import Path

import pytest

from bayesnorm.appearance import Appearance
from bayesnorm.cli import commands
from bayesnorm.errors import format_flag
from bayesnorm.options.schema import OPTIONS, Settings, is_repeatable
from tests.support import ROOT

PAGES = ["README.md", "docs/examples.md", "docs/reference.md"]
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
}


def run_transcript(match):
    with tempfile.TemporaryDirectory() as directory:
        shutil.copytree(ROOT / "sample_data", Path(directory, "sample_data"))
        completed = subprocess.run(
            match[1], shell=True, cwd=directory, env=ENVIRONMENT, capture_output=True, text=True
        )
    return f"```console\n$ {match[1]}\n{completed.stdout}{completed.stderr}```"


def build_options_table(_):
    rows = [
        "| option | meaning | default |",
        "|---|---|---|",
        "| `-c`, `--config FILE` | YAML file of these options. | |",
    ]
    for name, option in OPTIONS.items():
        usage = f"{format_flag(name)} {option.metavar}".strip().replace("|", "\\|")
        short = f"`{option.short_flag}`, " if option.short_flag else ""
        default = getattr(Settings, name)
        default_text = default if type(default) in (int, float, str) else ""
        meaning = option.help + (" Repeatable." if is_repeatable(name) else "")
        rows.append(f"| {short}`{usage}` | {meaning} | {default_text} |")
    return "\n".join(rows) + "\n"


def regenerate_page(text):
    text = re.sub(r"```console\n\$ (.*?)\n.*?```", run_transcript, text, flags=re.DOTALL)
    return re.sub(r"\| option \| meaning \| default \|\n(\|.*\n)*", build_options_table, text)


@pytest.mark.parametrize("page", PAGES)
def test_examples_and_options_are_current(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    assert text == regenerate_page(text)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
@pytest.mark.filterwarnings("error", "ignore:::arviz")
def test_the_python_examples_run(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    text = (ROOT / page).read_text(encoding="utf-8")
    for script in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(script, {})
    sessions = "\n".join(re.findall(r"```pycon\n(.*?)```", text, re.DOTALL))
    examples = doctest.DocTestParser().get_doctest(sessions, {}, page, page, 0)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed


def test_link_targets_exist():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists()


@pytest.mark.parametrize("command", commands.cli.commands)
def test_each_help_has_an_example_that_uses_its_options(cli, command):
    text = cli(command, "--help").out
    [example] = re.findall(rf"Example:\s+bayesnorm {command} (.*)", text)
    assert all(
        option in text.partition("Options:")[2] for option in re.findall(r"--[\w-]+", example)
    )


@pytest.mark.parametrize("config", ["bda3.yaml", "every-key.yaml"])
def test_the_configs_run(cli, config):
    assert cli("run", "-c", ROOT / "configs" / config, "-o", "out", "--dpi", 30).status == 0


def test_the_full_config_has_every_key():
    keys = re.findall(r"^[# ]*(\w+):", (ROOT / "configs/every-key.yaml").read_text(), re.MULTILINE)
    assert set(keys) >= {*OPTIONS, *(field.name for field in fields(Appearance))}


@pytest.mark.parametrize(("gate", "status"), [("sigma < 20", 0), ("sigma < 5", 2)])
def test_a_gate_in_make_gives_the_same_verdict_again(tmp_path, gate, status):
    command = ["make", "-f", "configs/example.mk", f"OUT={tmp_path}", f"GATE={gate}"]
    for _ in range(2):
        assert (
            subprocess.run(command, cwd=ROOT, env=ENVIRONMENT, capture_output=True).returncode
            == status
        )


def test_make_keeps_the_comment_of_a_failed_gate(tmp_path):
    command = [
        "make",
        "-f",
        "configs/example.mk",
        f"OUT={tmp_path}",
        f"{tmp_path}/benchmarks.passed",
    ]
    assert subprocess.run(command, cwd=ROOT, env=ENVIRONMENT, capture_output=True).returncode == 2
    assert (tmp_path / "comment.md").read_text(encoding="utf-8").startswith("**Failed")


if __name__ == "__main__":
    for page in PAGES:
        (ROOT / page).write_text(
            regenerate_page((ROOT / page).read_text(encoding="utf-8")), encoding="utf-8"
        )
