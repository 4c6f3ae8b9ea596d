"""The manual's commands and examples run, page by page and in order."""

import re
import shlex
from pathlib import Path

import brian2
import pytest

from scaffold.spiking.engines.compiler import has_compiler

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?:<!-- needs (.+) -->\n)?```(sh|python)\n((?s:.*?))```")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, command, monkeypatch):
    monkeypatch.setitem(brian2.prefs, "codegen.target", "auto")  # put back afterwards
    text, namespace = page.read_text(encoding="utf-8"), {}
    for target in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / target).exists(), target
    for script in re.findall(r"\b((?:protocols|benchmarks)[./][\w./]*?\w)(?:\.py)?[` \n]", text):
        assert (ROOT / f"{script.replace('.', '/')}.py").exists(), script
    for needs, language, code in BLOCK.findall(text):
        if needs and not (needs == "a compiler" and has_compiler()):
            continue
        if language == "python":
            exec(code, namespace)
            continue
        for line in code.replace("\\\n", "").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            status, _, error = command(*arguments)
            assert (program, status) == ("scaffold", 0), error
