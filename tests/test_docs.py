"""The manual's commands and examples run, page by page and in order."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

import scaffold

from helpers import run_examples

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_scripts_exist(page):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    for script in re.findall(r"\b((?:protocols|benchmarks)[./][\w./]*?\w)(?:\.py)?[` \n]", text):
        assert (ROOT / f"{script.replace('.', '/')}.py").exists(), script


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, command, monkeypatch):
    run_examples(page.read_text(encoding="utf-8"), command, monkeypatch)


def test_the_tutorial_runs_and_its_page_is_up_to_date(tmp_path, monkeypatch):
    def without_output(page):
        return re.sub(r"```text.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT)
    import_module("protocols.model.tutorial_page").main()
    assert without_output(tmp_path / "docs/tutorial.md") == without_output(
        ROOT / "docs/tutorial.md"
    )


def test_everything_public_has_its_arguments_documented():
    owners = (scaffold, scaffold.plots, scaffold.statistics)
    public = [getattr(owner, name) for owner in owners for name in owner.__all__]
    for function in (each for each in public if inspect.isfunction(each)):
        text = function.__doc__
        assert "Example:" in text, function
        if "those of `" not in text:  # which refers to another function's
            assert [n for n in inspect.signature(function).parameters if n not in text] == [], (
                function
            )
