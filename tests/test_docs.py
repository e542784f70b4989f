"""The manual's examples run, its links lead somewhere, and its reference is up to date."""

import doctest
import importlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

import aimed_cli
from aimed_cli.cli.main import COMMANDS, build_app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BIN = Path(sys.executable).parent

# Installing needs a network, and `make test` is this very run.
NOT_RUN = re.compile(r"^(pip install|make test).*", re.MULTILINE)


def run(program, folder, **variables):
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | variables
    done = subprocess.run(program, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def blocks(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))


@pytest.mark.parametrize(
    "page", ["README", "docs/tutorial", "docs/pipelines", "docs/python", "docs/file-formats"]
)
def test_examples_run(tmp_path, page):
    path = ROOT / f"{page}.md"
    shell, python = NOT_RUN.sub("", blocks(path, "sh")), blocks(path, "python")
    assert shell or python
    (tmp_path / "sample_data").symlink_to(ROOT / "sample_data")
    shutil.copy(ROOT / "Makefile", tmp_path)
    use_this_installation = (
        f"make() {{ command make -o .venv/installed BIN={shlex.quote(str(BIN))} $1; }}"
    )
    run(["bash", "-euo", "pipefail", "-c", f"{use_this_installation}\n{shell}"], tmp_path)
    run([sys.executable, "-c", python], tmp_path)


@pytest.mark.parametrize("name", aimed_cli.__all__)
def test_public_names_are_documented(name):
    public = getattr(aimed_cli, name)
    assert public.__doc__
    assert name in (ROOT / "docs/python.md").read_text()
    assert not doctest.testmod(importlib.import_module(public.__module__)).failed


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_a_valid_example_and_is_in_the_reference(name):
    command = get_command(build_app()).commands[name]
    (example,) = re.findall(rf"Example: aimed {name} (.*)", command.help)
    command.make_context(name, shlex.split(example))
    (section,) = re.findall(
        rf"\n## {name}\n(.*?)(?=\n## |\Z)", (ROOT / "docs/commands.md").read_text(), re.DOTALL
    )
    assert example in " ".join(section.split())
    options = {o for parameter in command.params for o in parameter.opts if o.startswith("--")}
    listed = set(re.findall(r"^│ [ *]*(--[a-z-]+)", section, re.MULTILINE))
    assert options <= listed <= options | set(re.findall(r"--[a-z-]+", command.help)) | {"--help"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("aimed dist", "distances"),
        ("aimed fit --met", "--metric"),
        ("aimed fit --metric im", "imed"),
    ],
)
def test_shell_completion(tmp_path, words, offered):
    variables = {"COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    done = run(["aimed"], tmp_path, _AIMED_COMPLETE="complete_bash", **variables)
    assert done.stdout.split() == [offered]
