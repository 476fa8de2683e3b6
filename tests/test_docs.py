"""Each page's `python` blocks, and the `weberfit` lines of its `sh` blocks, run in order."""

import re
import shlex
from importlib.util import find_spec
from pathlib import Path

import pymc  # noqa: F401  It keeps the stderr of its first import, which must outlive any test.
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, cli, tmp_path, monkeypatch):
    blocks = examples(page)
    if not find_spec("torch") and any(re.search(r"\b(rnn|torch)\b", code) for _, code in blocks):
        pytest.skip("needs the rnn extra")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, code in blocks:
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if line.startswith("weberfit "):
                status, printed = cli(*shlex.split(line, comments=True)[1:])
                assert status == 0, f"{line}\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)[^)]*\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
